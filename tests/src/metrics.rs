//! Reads values from a `/metrics` page.

/// Returns the sum of the metric's samples that have all of `labels`.
///
/// It panics if the page has no such metric, or the metric has no label of that name.
/// Otherwise a misspelt name would read as 0, and a check for 0 could never fail.
#[track_caller]
pub fn sum(page: &str, name: &str, labels: &[(&str, &str)]) -> f64 {
    let is_sample = |line: &&str| {
        line.strip_prefix(name)
            .is_some_and(|rest| rest.starts_with([' ', '{']))
    };
    let mut samples: Vec<_> = page.lines().filter(is_sample).collect();
    assert!(!samples.is_empty(), "there is no metric {name}");
    for (label, _) in labels {
        let has_label = ['{', ',']
            .iter()
            .any(|before| samples[0].contains(&format!("{before}{label}=")));
        assert!(has_label, "{name} has no label {label}");
    }
    for (label, value) in labels {
        samples.retain(|line| line.contains(&format!("{label}=\"{value}\"")));
    }
    let value_of = |line: &&str| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap();
    // `Iterator::sum` gives -0 when no sample matches, and the benchmark would print that.
    samples
        .iter()
        .map(value_of)
        .fold(0.0, |sum, value| sum + value)
}

#[cfg(test)]
mod tests {
    use super::sum;

    const PAGE: &str =
        "calls_total{method=\"GET\"} 2\ncalls_total{method=\"PUT\"} 3\ncalls_total_more 7\n";

    #[test]
    fn only_samples_of_the_exact_name_and_labels_count() {
        assert_eq!(sum(PAGE, "calls_total", &[]), 5.0);
        assert_eq!(sum(PAGE, "calls_total", &[("method", "PUT")]), 3.0);
    }

    #[test]
    #[should_panic(expected = "there is no metric")]
    fn a_wrong_name_fails() {
        sum(PAGE, "calls", &[]);
    }

    #[test]
    #[should_panic(expected = "has no label")]
    fn a_wrong_label_fails() {
        sum(PAGE, "calls_total", &[("verb", "GET")]);
    }
}
