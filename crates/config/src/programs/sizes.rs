//! Reads memory sizes as Spark and Flink write them.

use podgroup_plan::Quantity;
use std::sync::Arc;

pub(super) const MEBIBYTE: i64 = 1 << 20;

/// Converts a size such as `512m`, `4g` or `4Gi` to whole MiB. A bare number is in MiB already. Any other text gives 0.
pub(super) fn jvm_mebibytes(size: Arc<String>) -> i64 {
    spark_mebibytes(&size).unwrap_or(0)
}

pub(super) fn spark_mebibytes(size: &str) -> Option<i64> {
    mebibytes(size, MEBIBYTE)
}

/// Reads a whole number and a unit. Every unit is binary, so `1g` is 1024 MiB.
pub(super) fn mebibytes(size: &str, bytes_in_bare_number: i64) -> Option<i64> {
    let size = size.trim().to_ascii_lowercase();
    let unit = size.trim_start_matches(|character: char| character.is_ascii_digit());
    let number: i64 = size[..size.len() - unit.len()].parse().ok()?;
    let bytes_in_unit: i64 = match unit.trim_start() {
        "" => bytes_in_bare_number,
        "b" | "bytes" => 1,
        "k" | "kb" | "ki" | "kib" | "kibibytes" => 1 << 10,
        "m" | "mb" | "mi" | "mib" | "mebibytes" => 1 << 20,
        "g" | "gb" | "gi" | "gib" | "gibibytes" => 1 << 30,
        "t" | "tb" | "ti" | "tib" | "tebibytes" => 1 << 40,
        _ => return None,
    };
    Some(number.saturating_mul(bytes_in_unit) / MEBIBYTE)
}

pub(super) fn flink_mebibytes(size: &str) -> Option<i64> {
    mebibytes(size, 1)
}

/// Flink's operator takes Flink's own sizes, and otherwise a Kubernetes quantity in any case, such as `1.5 gib`.
pub(super) fn flink_operator_mebibytes(size: &str) -> Option<i64> {
    flink_mebibytes(size).or_else(|| {
        let text = size
            .split_whitespace()
            .collect::<String>()
            .to_ascii_uppercase();
        quantity_mebibytes(&text.trim_end_matches('B').replace('I', "i"))
    })
}

pub(super) fn quantity_mebibytes(quantity: &str) -> Option<i64> {
    let bytes = quantity.parse::<Quantity>().ok()?.rounded_up();
    (bytes >= 0).then_some(bytes / MEBIBYTE)
}
