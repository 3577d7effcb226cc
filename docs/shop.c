/*
 * The tutorial's program: a pretend shop whose four threads serve a steady stream of orders.
 * SIGUSR1 starts a sale, which has planted faults.
 * The program exits by itself after an hour, or eight minutes into the sale.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	WORKERS = 4,
	COUPONS = 200000,
	RECEIPT_BYTES = 8192
};

static pthread_mutex_t prices_lock = PTHREAD_MUTEX_INITIALIZER;
static char coupons[COUPONS][32];
static atomic_bool sale;
static _Thread_local char *volatile last_receipt;

/* Stands for real work. */
static void parse_order(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}

static int find_coupon(const char *code)
{
	for (int i = 0; i < COUPONS; i++)
		if (strcmp(coupons[i], code) == 0)
			return i;
	return -1;
}

static int price_order(const char *code)
{
	int price = 100;

	pthread_mutex_lock(&prices_lock);
	for (int item = 0; sale && item < 20; item++)
		if (find_coupon(code) >= 0)
			price -= 10;
	pthread_mutex_unlock(&prices_lock);
	return price;
}

static void print_receipt(int price)
{
	char *receipt = malloc(RECEIPT_BYTES);

	if (!receipt)
		abort();
	for (int at = 0; at < RECEIPT_BYTES; at += 16)
		snprintf(receipt + at, 16, "%d EUR", price);
	last_receipt = receipt;
	if (!sale)
		free(receipt);
}

static void handle_order(void)
{
	parse_order();
	print_receipt(price_order("SPRING"));
}

static void *serve(void *unused)
{
	unsigned seed = (unsigned)gettid();

	pthread_setname_np(pthread_self(), "worker");
	for (;;) {
		usleep(rand_r(&seed) % 40000); /* Waits for the next customer. */
		handle_order();
	}
	return unused;
}

static void start_sale(int signal_number)
{
	sale = signal_number == SIGUSR1;
	alarm(8 * 60);
}

int main(void)
{
	pthread_t thread;

	/* Where Yama restricts ptrace, as on Ubuntu, this lets the reader attach without being root. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	signal(SIGUSR1, start_sale);
	for (int i = 0; i < COUPONS; i++)
		snprintf(coupons[i], sizeof(coupons[i]), "CODE%d", i);
	for (int i = 0; i < WORKERS; i++)
		if (pthread_create(&thread, NULL, serve, NULL) != 0)
			return 1;
	alarm(60 * 60);
	for (;;)
		pause();
}
