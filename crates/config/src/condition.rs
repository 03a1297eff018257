//! A rule's value that is `true`, `false`, or an expression that gives one of them for each object.

use crate::expression::Expression;
use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Condition {
    Constant(bool),
    Expression(Expression),
}

impl Condition {
    pub(crate) fn expression(&self) -> Option<&Expression> {
        match self {
            Self::Constant(_) => None,
            Self::Expression(expression) => Some(expression),
        }
    }
}

/// An untagged enum would hide an expression's own error, and its line.
impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = Condition;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("true, false or an expression")
            }

            fn visit_bool<E: de::Error>(self, value: bool) -> Result<Condition, E> {
                Ok(Condition::Constant(value))
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Condition, E> {
                // Like every other boolean in the settings, this one may be quoted, in any of YAML's spellings.
                let is_one_word = text.trim().chars().all(char::is_alphabetic);
                if is_one_word && let Ok(value) = serde_saphyr::from_str(text) {
                    return Ok(Condition::Constant(value));
                }
                text.parse().map(Condition::Expression).map_err(E::custom)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}
