// Generic and inlined Rust, for debug information to describe.
use std::collections::BTreeMap;

#[inline(never)]
fn tally(words: impl Iterator<Item = String>) -> usize {
    let mut totals = BTreeMap::new();
    for word in words {
        *totals.entry(word.len()).or_insert(0) += 1;
    }
    totals.values().sum()
}

fn main() {
    println!("{}", tally(std::env::args()));
}
