//! The CEL function `jvmMebibytes`, which reads memory sizes as Spark and Flink write them.

use std::sync::Arc;

/// Converts a size such as `512m`, `4g` or `4Gi` to whole MiB. A bare number is in MiB already.
///
/// Any other text gives 0. The operator refuses such a size itself, with a better message than we could give.
pub(crate) fn mebibytes(size: Arc<String>) -> i64 {
    let size = size.trim().to_ascii_lowercase();
    let unit = size.trim_start_matches(|character: char| character.is_ascii_digit());
    let number: i64 = size[..size.len() - unit.len()].parse().unwrap_or(0);
    match unit.trim_start() {
        "b" => number >> 20,
        "k" | "kb" | "ki" => number >> 10,
        "" | "m" | "mb" | "mi" => number,
        "g" | "gb" | "gi" => number.saturating_mul(1 << 10),
        "t" | "tb" | "ti" => number.saturating_mul(1 << 20),
        _ => 0,
    }
}
