#!/usr/bin/env bash
# Boots Debian's own kernel with systemd as PID 1, installs the package there, and runs the named tests.
# The guest has no network. It sees this machine's /usr, package list and two trees, read-only under a RAM overlay.
# Usage: SRCDIR=... BUILDDIR=... [VM_KERNEL=5.10|6.1|6.12] boot.sh TEST...
set -eu -o pipefail
export PATH=$PATH:/usr/sbin:/sbin
declare -A releases=([5.10]=bullseye [6.1]=bookworm [6.12]=trixie)
kernel=${VM_KERNEL:-6.1}
[ -n "${releases[$kernel]-}" ] || { echo "VM_KERNEL must be one of: ${!releases[*]}" >&2 && exit 2; }
vm=$BUILDDIR/vm/$kernel
modules=(virtio_pci 9pnet_virtio 9p overlay fuse)

for program in qemu-system-x86_64 busybox cpio /lib/systemd/systemd; do
	command -v "$program" >/dev/null || { echo "check-vm needs the packages in build-aux/packages/vm" >&2 && exit 1; }
done
mkdir -p "$vm"
cd "$vm"

# Runs apt-get or apt-cache on the package lists of the Debian release that has the wanted kernel.
with_release() {
	"$1" -o Dir::Etc::SourceList="$vm/apt/sources.list" -o Dir::Etc::SourceParts=/nonexistent -o Dir::Cache="$vm/apt" \
		-o Dir::State::Lists="$vm/apt/lists" -o Dir::State::Status=/dev/null -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

# The cloud kernel would be smaller, but has no 9p.
fetch_kernel() {
	[ ! -e kernel/complete ] || return 0
	rm -rf kernel apt && mkdir -p kernel apt/lists/partial
	local mirror package
	# shellcheck disable=SC2016
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | sed -n 1p)
	echo "deb $mirror ${releases[$kernel]} main" >apt/sources.list
	with_release apt-get -qq update
	package=$(with_release apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" && $2 ~ /^linux-image/ { print $2 }')
	with_release apt-get -qq download "$package"
	dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x -C kernel --wildcards './boot/vmlinuz-*' \
		'*/drivers/virtio/*' '*/9p/*' '*/overlayfs/*' '*/fuse/*' '*/fs/[nf][es][tc]*'
	[ ! -d kernel/usr/lib ] || mv kernel/usr/lib kernel/
	find kernel -name '*.ko.xz' -exec unxz {} +
	busybox depmod -b kernel "${package#linux-image-}"
	rm -r "$package"_*.deb apt
	touch kernel/complete
}

make_initramfs() {
	rm -rf initramfs && mkdir -p initramfs/{bin,etc}
	cp -r kernel/lib initramfs/
	cp "$(command -v busybox)" initramfs/bin/
	cp "$SRCDIR/tests/vm/init" initramfs/
	(cd /etc && shopt -s nullglob && cp -a --parents alternatives debian_version group java-* ld.so.* login.defs \
		nsswitch.conf os-release pam.d passwd protocols services "$vm/initramfs/etc/")
	printf "%s='%s'\n" SRCDIR "$SRCDIR" BUILDDIR "$BUILDDIR" MODULES "${modules[*]}" TESTS "$*" >initramfs/settings
	(cd initramfs && find . | cpio --quiet -o -H newc -R 0:0) >initramfs.cpio
}

# boot SECONDS ACCELERATOR KERNEL-ARGUMENTS
boot() {
	local tag shares=()
	local -A paths=([usr]=/usr [dpkg]=/var/lib/dpkg [source]=$SRCDIR [build]=$BUILDDIR)
	for tag in "${!paths[@]}"; do
		shares+=(-virtfs "local,mount_tag=$tag,path=${paths[$tag]},security_model=none,readonly=on,multidevs=remap")
	done
	timeout --foreground "$1" qemu-system-x86_64 -accel "$2" -cpu max,la57=off -smp 2 -m 3G -nodefaults -nic none \
		-display none -no-reboot -serial stdio "${shares[@]}" -kernel kernel/boot/vmlinuz-* -initrd initramfs.cpio \
		-append "console=ttyS0 panic=-1 mitigations=off quiet $3" </dev/null
}

# Inside another virtual machine, /dev/kvm can exist and yet not boot this kernel.
choose_accelerator() {
	if [ -w /dev/kvm ] && { boot 20 kvm probe=1 2>/dev/null || true; } | grep -a booted >/dev/null; then
		echo kvm
	else
		echo tcg
	fi
}

fetch_kernel
make_initramfs "$@"
accelerator=${VM_ACCELERATOR:-$(choose_accelerator)}
echo "check-vm: booting with $accelerator; the console is also in $vm/console.log"
arguments='systemd.unit=check.service systemd.show_status=no'
[ "$accelerator" = kvm ] || arguments+=' emulated=1'
boot "${VM_SECONDS:-7200}" "$accelerator" "$arguments" | tee console.log
grep -aq '^check-vm: all passed' console.log
