#![cfg(test)]

use podgroup_plan::Quantity;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn parse(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn spellings_have_their_exact_value() {
    for (text, resource, spelled) in [
        ("0.1", "cpu", "100m"),
        ("1000m", "cpu", "1"),
        ("1024", "cpu", "1024"),
        ("+.5", "cpu", "500m"),
        ("-1.", "cpu", "-1"),
        ("0Gi", "memory", "0"),
        ("1.5Gi", "memory", "1536Mi"),
        ("129e6", "memory", "129M"),
        ("1E", "memory", "1E"),
        ("1E3", "memory", "1k"),
        ("0.1Ki", "memory", "102400m"),
        ("0.0000000001", "cpu", "1n"),
        ("1e-2000000000", "cpu", "1n"),
        (
            "1.00000000000000000000000000000000000000000001",
            "cpu",
            "1000000001n",
        ),
        ("1e2000000000", "cpu", "9223372036854775807"),
        ("8Ei", "memory", "9223372036854775807"),
    ] {
        assert_eq!(parse(text).to_string_for(resource), spelled, "{text}");
    }
    assert_eq!(parse("1G") + parse("1Gi"), parse("2073741824"));
}

#[test]
fn other_text_is_refused() {
    for text in [
        "", ".", "m", "1.2.3", "1 Gi", "1GB", "1e", "1e1.5", "--1", "1K", "٣",
    ] {
        assert!(text.parse::<Quantity>().is_err(), "{text}");
    }
}

const SPELLING: &str = "-?[0-9]{1,20}(\\.[0-9]{0,12})?(n|u|m|k|M|G|E|Ki|Mi|Gi|Ei|e-?[0-9]{1,2})?";

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..Config::default() })]

    #[test]
    fn printing_loses_nothing(text in SPELLING, resource in "cpu|memory") {
        prop_assert_eq!(parse(&parse(&text).to_string_for(&resource)), parse(&text));
    }

    #[test]
    fn multiplying_is_repeated_adding(text in SPELLING, times in 0..20u32) {
        let sum = (0..times).fold(Quantity::default(), |sum, _| sum + parse(&text));
        prop_assert_eq!(parse(&text) * times, sum);
    }

    #[test]
    fn arithmetic_agrees_with_integers(mebibytes in 0..1u64 << 30, millis in 0..1u64 << 40) {
        let expected = (u128::from(mebibytes) << 20) * 1000 + u128::from(millis);
        let sum = parse(&format!("{mebibytes}Mi")) + parse(&format!("{millis}m"));
        prop_assert_eq!(sum, parse(&format!("{expected}e-3")));
    }

    #[test]
    fn whatever_parses_also_prints(text in "[-+.0-9eEKimé ]{0,12}") {
        if let Ok(quantity) = text.parse::<Quantity>() {
            prop_assert_eq!(parse(&quantity.to_string_for("memory")), quantity);
        }
    }
}

#[test]
fn whole_numbers_round_up_and_parts_round_down() {
    assert_eq!(
        ["2", "2000000001n", "-1500m"].map(|text| parse(text).rounded_up()),
        [2, 3, -1]
    );
    let times = |whole, part| parse(whole).times_that_fit(parse(part));
    assert_eq!(
        [times("7", "2"), times("-7", "2"), times("7", "0")],
        [3, 0, u32::MAX]
    );
}
