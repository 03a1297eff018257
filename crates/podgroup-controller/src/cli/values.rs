//! The types of flag values that several flags share.

use clap::ValueEnum;
use podgroup_inspect::OutputFormat;
use std::str::FromStr;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

impl From<TextOrJson> for OutputFormat {
    fn from(value: TextOrJson) -> Self {
        match value {
            TextOrJson::Text => Self::Text,
            TextOrJson::Json => Self::Json,
        }
    }
}

/// A boolean in any of the spellings that Go's flags accept.
#[derive(Clone, Copy)]
pub struct GoBool(pub bool);

impl FromStr for GoBool {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "true" | "t" | "1" => Ok(Self(true)),
            "false" | "f" | "0" => Ok(Self(false)),
            _ => Err("write true or false"),
        }
    }
}
