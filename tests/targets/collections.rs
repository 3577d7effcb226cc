// Keeps two threads hashing, formatting and sorting through the standard library.
use std::collections::{BTreeMap, HashMap};

fn churn(seed: u64) -> usize {
    let mut counts: HashMap<String, u64> = HashMap::new();
    for i in 0..20_000u64 {
        *counts.entry(format!("{:x}", i.wrapping_mul(seed) % 5000)).or_default() += 1;
    }
    let mut pairs: Vec<_> = counts.into_iter().collect();
    pairs.sort();
    pairs.into_iter().collect::<BTreeMap<_, _>>().len()
}

fn main() {
    for seed in 1u64.. {
        let other = std::thread::spawn(move || (0..20).map(|i| churn(seed + i)).sum::<usize>());
        assert!(churn(seed) + other.join().unwrap() > 0);
    }
}
