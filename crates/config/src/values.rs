//! The types of the settings' values. Each is checked while it is parsed, so that an error can name its line.

use crate::yaml::describe_unknown;
use podgroup_formats::Format;
use podgroup_plan::record::FieldPath;
use podgroup_plan::{Text, quoted};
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
    QualifiedName,
    DurationValue,
    FormatName,
    StructureField,
    crate::expression::Expression
);

/// A valid name for a Kubernetes object. It needs no escaping in a URL or a selector.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name(pub Text);

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_letter_or_digit = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_valid = text.len() <= 253
            && text.starts_with(is_letter_or_digit)
            && text.ends_with(is_letter_or_digit)
            && text
                .chars()
                .all(|c| is_letter_or_digit(c) || c == '-' || c == '.');
        let fix = "use lower-case letters, digits, '-' and '.', and give each name on its own";
        if is_valid {
            Ok(Self(text.into()))
        } else {
            Err(format!("{} is not a Kubernetes name; {fix}", quoted(text)))
        }
    }
}

/// An object's namespace and name, written as `NAMESPACE/NAME`.
#[derive(Clone, Debug)]
pub struct NamespacedName {
    pub namespace: Text,
    pub name: Text,
}

impl FromStr for NamespacedName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (namespace, name) = text.split_once('/').ok_or("write it as NAMESPACE/NAME")?;
        Ok(Self {
            namespace: namespace.parse::<Name>()?.0,
            name: name.parse::<Name>()?.0,
        })
    }
}

impl fmt::Display for NamespacedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A name, or an empty string, which is how Helm values say that there is none.
#[derive(Debug, Serialize)]
pub(crate) struct OptionalName(pub Option<Name>);

impl FromStr for OptionalName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Ok(Self(None));
        }
        Ok(Self(Some(text.parse()?)))
    }
}

/// The key of a label or annotation, or a prefix of one. An API version or a kind has the same characters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct QualifiedName(pub Text);

impl FromStr for QualifiedName {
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

impl ops::Deref for QualifiedName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A length of time, such as `90s` or `1m30s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DurationValue(pub Duration);

impl FromStr for DurationValue {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
        // The parser reads a capital M as months, but a user who writes it means minutes.
        match humantime::parse_duration(text) {
            Ok(duration) if duration <= YEAR && !text.contains('M') => Ok(Self(duration)),
            _ => Err(format!(
                "{} is not a duration of at most a year; write one such as 90s or 1m30s",
                quoted(text)
            )),
        }
    }
}

impl Serialize for DurationValue {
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
        let names: Vec<_> = podgroup_formats::ALL
            .iter()
            .map(|format| format.info().name)
            .collect();
        podgroup_formats::by_name(text)
            .map(Self)
            .ok_or_else(|| describe_unknown("format", text, &names))
    }
}

impl Serialize for FormatName {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.info().name)
    }
}

/// A field of a PodGroup's `spec` that holds a gang's structure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StructureField(pub FieldPath);

impl FromStr for StructureField {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let formats = podgroup_formats::ALL.iter();
        let paths = formats.flat_map(|format| format.info().structure_fields);
        let names: Vec<_> = paths.clone().map(|path| path.name).collect();
        let found = paths.copied().find(|path| path.name == text);
        found
            .map(Self)
            .ok_or_else(|| describe_unknown("field", text, &names))
    }
}

impl Serialize for StructureField {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.name)
    }
}

/// A list. A single value is accepted as a list of one.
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
