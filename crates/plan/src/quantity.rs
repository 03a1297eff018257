//! Kubernetes quantities. They are held as a whole number of billionths, so that arithmetic is exact.

use std::ops::{Add, Mul};
use std::str::FromStr;

const UNIT: i128 = 1_000_000_000;
/// Kubernetes documents that no quantity exceeds the largest 64-bit integer. Larger ones are capped.
const LIMIT: i128 = i64::MAX as i128 * UNIT;
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// Quantities compare by value, so `1000m` equals `1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
// The usual alignment of 16 would pad every entry of a list of resources by a third.
#[repr(Rust, packed(8))]
pub struct Quantity(i128);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{} is not a quantity; write one such as 500m, 2 or 4Gi", crate::quoted(.0))]
pub struct InvalidQuantity(String);

impl Quantity {
    pub fn whole(count: i64) -> Self {
        Self::capped(i128::from(count) * UNIT)
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// Returns the smallest whole number that is not below this quantity.
    pub fn rounded_up(self) -> i64 {
        // Every quantity is within the range of an `i64`.
        (self.0 + UNIT - 1).div_euclid(UNIT) as i64
    }

    /// Returns how often `part` fits into this quantity. A part of zero fits any number of times.
    pub fn times_that_fit(self, part: Self) -> u32 {
        if part.0 <= 0 {
            return u32::MAX;
        }
        u32::try_from(self.0.max(0) / part.0).unwrap_or(u32::MAX)
    }

    /// Returns the shortest exact spelling. Binary suffixes are used only for resources that count bytes.
    pub fn to_string_for(self, resource: &str) -> String {
        let decimal = with_suffix(self.0, 1000, &DECIMAL);
        let counts_bytes = ["memory", "storage", "hugepages-"]
            .iter()
            .any(|word| resource.contains(word));
        if !counts_bytes || self.0 % UNIT != 0 {
            return decimal;
        }
        let binary = with_suffix(self.0 / UNIT, 1024, &BINARY);
        if binary.len() <= decimal.len() {
            binary
        } else {
            decimal
        }
    }

    fn capped(billionths: i128) -> Self {
        Self(billionths.clamp(-LIMIT, LIMIT))
    }
}

fn with_suffix(mut value: i128, base: i128, suffixes: &[&str]) -> String {
    if value == 0 {
        return "0".into();
    }
    let mut chosen = suffixes[0];
    for suffix in &suffixes[1..] {
        if value % base != 0 {
            break;
        }
        value /= base;
        chosen = suffix;
    }
    format!("{value}{chosen}")
}

/// Returns the power of ten and the power of two that a suffix multiplies by.
fn scale(suffix: &str) -> Option<(i64, u32)> {
    if let Some(position) = DECIMAL.iter().position(|each| *each == suffix) {
        Some((position as i64 * 3 - 9, 0))
    } else if let Some(position) = BINARY.iter().position(|each| *each == suffix) {
        Some((0, position as u32 * 10))
    } else {
        Some((
            suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
            0,
        ))
    }
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    /// Rounds away from zero to a billionth, as Kubernetes does.
    fn from_str(text: &str) -> Result<Self, InvalidQuantity> {
        let invalid = || InvalidQuantity(text.into());
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned
            .find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return Err(invalid());
        }
        let (power_of_ten, power_of_two) = scale(suffix).ok_or_else(invalid)?;

        // The number may have more digits than any integer holds.
        // So it is multiplied by the power of two as on paper, digit by digit from the right.
        let mut digits = whole
            .bytes()
            .chain(fraction.bytes())
            .rev()
            .map(|digit| u64::from(digit - b'0'));
        // `place` is the power of ten of the current digit, counted in billionths.
        let mut place = power_of_ten + 9 - fraction.len() as i64;
        let mut value = 0i128;
        // The largest suffix, `Ei`, is 2^60. The carry stays below ten times that, so it fits in 64 bits.
        let mut carry = 0u64;
        let mut inexact = false;
        while let Some(next) = digits.next().or((carry > 0).then_some(0)) {
            carry += next << power_of_two;
            let digit = i128::from(carry % 10);
            carry /= 10;
            match u32::try_from(place) {
                Ok(place) => {
                    value = value.saturating_add(digit.saturating_mul(10i128.saturating_pow(place)))
                }
                Err(_) => inexact |= digit != 0,
            }
            place += 1;
        }
        let magnitude = value.saturating_add(inexact.into());
        Ok(Self::capped(if text.starts_with('-') {
            -magnitude
        } else {
            magnitude
        }))
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::capped(self.0 + other.0)
    }
}

impl Quantity {
    /// Subtracts, but never goes below zero.
    pub fn saturating_sub(self, other: Self) -> Self {
        Self::capped((self.0 - other.0).max(0))
    }
}

impl Mul<u32> for Quantity {
    type Output = Self;

    fn mul(self, times: u32) -> Self {
        Self::capped(self.0.saturating_mul(times.into()))
    }
}
