//! Values that check themselves as they are read, so that an error has a line.

use crate::yaml::unknown;
use podgroup_rules::{Format, Text, quoted};
use serde::de::{self, Deserializer, IntoDeserializer};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, ops};

/// Reads a scalar through `FromStr`. The check runs inside the visitor, where the parser still knows the line.
pub(crate) fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(
    deserializer: D,
) -> Result<T, D::Error> {
    struct Parsed<T>(PhantomData<T>);

    impl<T: FromStr<Err = String>> de::Visitor<'_> for Parsed<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("one piece of text")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }

    deserializer.deserialize_string(Parsed(PhantomData))
}

macro_rules! read_by_parsing {
    ($($name:ty),*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                parsed(deserializer)
            }
        }
    )*};
}

read_by_parsing!(
    Name,
    OptionalName,
    Key,
    Span,
    FormatName,
    crate::expression::Expression,
    crate::rule::BuiltIn
);

/// A Kubernetes name. It is safe in a URL and in a selector.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name(pub Text);

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_valid = text.len() <= 253
            && text.starts_with(is_edge)
            && text.ends_with(is_edge)
            && text.chars().all(|c| is_edge(c) || c == '-' || c == '.');
        let fix = "use lower-case letters, digits, '-' and '.', and give each name on its own";
        if is_valid {
            Ok(Self(text.into()))
        } else {
            Err(format!("{} is not a Kubernetes name; {fix}", quoted(text)))
        }
    }
}

/// A name, or the empty text that Helm values use for none.
#[derive(Debug, Serialize)]
pub(crate) struct OptionalName(pub Option<Name>);

impl FromStr for OptionalName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (!text.is_empty())
            .then(|| text.parse())
            .transpose()
            .map(Self)
    }
}

/// A label's or annotation's key, or the start of one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Key(pub Text);

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_valid = text.len() <= 317
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        let fix = "use letters, digits, '-', '_', '.' and '/', without wildcards";
        if is_valid {
            Ok(Self(text.into()))
        } else {
            Err(format!("{} cannot be used here; {fix}", quoted(text)))
        }
    }
}

impl ops::Deref for Key {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A length of time, such as `90s` or `1m30s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
        // A capital M would be months, which nobody means here.
        match humantime::parse_duration(text) {
            Ok(duration) if duration <= YEAR && !text.contains('M') => Ok(Self(duration)),
            _ => Err(format!(
                "{} is not a duration of at most a year; write one such as 90s or 1m30s",
                quoted(text)
            )),
        }
    }
}

impl Serialize for Span {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(
            &humantime::format_duration(self.0)
                .to_string()
                .replace(' ', ""),
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FormatName(pub &'static dyn Format);

impl FromStr for FormatName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names: Vec<_> = podgroup_formats::all()
            .map(|format| format.contract().name)
            .collect();
        podgroup_formats::by_name(text)
            .map(Self)
            .ok_or_else(|| unknown("format", text, &names))
    }
}

impl Serialize for FormatName {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.contract().name)
    }
}

/// A list, or one name in place of a list of one.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for OneOrMany<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list, such as [a, b]")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                T::deserialize(text.into_deserializer()).map(|one| vec![one])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
            }
        }

        deserializer
            .deserialize_any(OneOrMany(PhantomData))
            .map(Self)
    }
}
