//! A test that fails if a function comes to cost more than it should. Counts, unlike times, hardly
//! depend on what else the machine is doing, so the limits can be tight.
//!
//! ```sh
//! cargo test --example cost_limit
//! ```

use evstat::Counters;

/// The function under test. It must not copy its input.
fn count_words(text: &str) -> usize {
    text.split_ascii_whitespace().count()
}

fn main() -> Result<(), evstat::Error> {
    let text = "lorem ipsum ".repeat(100_000);
    let counters = Counters::open("instructions:u,page-faults")?;

    // The first call faults the code in.
    count_words(&text);
    let (words, counts) = counters.measure(|| count_words(&text))?;
    println!("{counts}");
    assert_eq!(words, 200_000);

    let faults = counts.value("page-faults").expect("any kernel counts them");
    assert!(faults < 10.0, "{counts}");

    // Most virtual machines have no hardware counters. The limit leaves room for a debug build.
    if let Some(instructions) = counts.value("instructions:u") {
        assert!(instructions / (text.len() as f64) < 200.0, "{counts}");
    }
    Ok(())
}

#[test]
fn counting_words_stays_cheap() -> Result<(), evstat::Error> {
    main()
}
