//! YAML and JSON as people save them, within limits, with errors that name the line.

use serde::de::DeserializeOwned;
use serde_saphyr::{Error, Options};
use std::fmt;

pub const MAX_DEPTH: usize = 64;

/// Why a file was refused. It prints as one line without control codes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub line: Option<u64>,
    pub message: String,
}

impl Invalid {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            line: None,
            message: message.into(),
        }
    }

    fn from_parser(error: &Error, text: &str, path: &str) -> Self {
        let error = error.without_snippet();
        let cause = match error {
            Error::SerdeUnknownField {
                field, expected, ..
            } => unknown("key", field, expected),
            Error::SerdeUnknownVariant {
                variant, expected, ..
            } => unknown("value", variant, expected),
            Error::Budget { .. } => {
                format!("it nests deeper than {MAX_DEPTH} levels, or its aliases expand too far")
            }
            Error::MultipleDocuments { .. } => {
                "a second YAML document starts here; keep only one".into()
            }
            _ => {
                let text = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                text.rsplit_once(" at line ")
                    .map_or(text.as_str(), |(cause, _)| cause)
                    .into()
            }
        };
        let message = if matches!(path, "" | "." | "?") {
            cause
        } else {
            format!("{path}: {cause}")
        };
        let line = error.location().map(|location| location.line());
        Self {
            line,
            message: message
                + line
                    .and_then(|line| hidden_cause(text, line))
                    .unwrap_or_default(),
        }
    }
}

/// What pasting leaves in a file, and the parser's message does not name. It may notice a line late.
fn hidden_cause(text: &str, line: u64) -> Option<&'static str> {
    text.lines()
        .take(line as usize)
        .skip((line as usize).saturating_sub(2))
        .find_map(|line| match line.trim_start() {
            _ if line.contains('\u{a0}') => {
                Some("; there is a non-breaking space here or just above, so type a plain one")
            }
            start if start.starts_with("//") => Some("; a comment starts with #, not //"),
            start if start.starts_with("```") => Some("; remove the Markdown fence"),
            _ => None,
        })
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        let printable: String = self
            .message
            .chars()
            .take(800)
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        f.write_str(&printable)
    }
}

impl std::error::Error for Invalid {}

/// Says that `given` is none of `valid`, and which one is nearest.
pub(crate) fn unknown(what: &str, given: &str, valid: &[&str]) -> String {
    let typed: String = given.chars().take(64).collect::<String>().to_lowercase();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&typed, &name.to_lowercase());
    let nearest = valid
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .unwrap_or(&"");
    let given = podgroup_rules::quoted(given);
    format!(
        "unknown {what} {given}; the nearest valid one is \"{nearest}\" (all: {})",
        valid.join(", ")
    )
}

/// Takes UTF-8, and UTF-16 with a byte-order mark, which Windows PowerShell writes.
fn decode(bytes: &[u8]) -> Result<String, Invalid> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units)
            .map_err(|_| Invalid::new("it is not valid UTF-16; save it as UTF-8"))
    };
    let refused_at = |offset: usize| Invalid {
        line: Some(
            bytes[..offset]
                .iter()
                .filter(|byte| **byte == b'\n')
                .count() as u64
                + 1,
        ),
        message: "it is not UTF-8 text; save it as UTF-8".into(),
    };
    match (bytes, bytes.iter().position(|byte| *byte == 0)) {
        ([0xff, 0xfe, rest @ ..], _) => utf16(rest, u16::from_le_bytes),
        ([0xfe, 0xff, rest @ ..], _) => utf16(rest, u16::from_be_bytes),
        (_, Some(offset)) => Err(refused_at(offset)),
        _ => match str::from_utf8(bytes) {
            Ok(text) => Ok(text.trim_start_matches('\u{feff}').into()),
            Err(error) => Err(refused_at(error.valid_up_to())),
        },
    }
}

fn prepare(bytes: &[u8], max_mib: usize) -> Result<(String, Options), Invalid> {
    if bytes.len() > max_mib << 20 {
        return Err(Invalid::new(format!(
            "it is larger than the limit of {max_mib} MiB"
        )));
    }
    let budget = serde_saphyr::budget! {
        max_depth: MAX_DEPTH,
        max_documents: max_mib << 12,
        max_nodes: max_mib << 17,
        max_events: max_mib << 18,
        enforce_alias_anchor_ratio: false,
    };
    Ok((
        decode(bytes)?,
        serde_saphyr::options! { with_snippet: false, budget: budget },
    ))
}

/// Reads a file of one document. An empty one gives `None`.
pub fn document<T: DeserializeOwned>(bytes: &[u8], max_mib: usize) -> Result<Option<T>, Invalid> {
    let (text, options) = prepare(bytes, max_mib)?;
    let mut path = String::new();
    let result =
        serde_saphyr::with_deserializer_from_str_with_options(&text, options, |deserializer| {
            serde_path_to_error::deserialize(deserializer).map_err(|error| {
                // `Spanned` adds a step of its own to the path.
                path = error.path().to_string().replace(".value", "");
                error.into_inner()
            })
        });
    result.map_err(|error| Invalid::from_parser(&error, &text, &path))
}

/// Reads every document that is not empty, with the line that it starts on.
pub fn documents(bytes: &[u8], max_mib: usize) -> Result<Vec<(u64, serde_json::Value)>, Invalid> {
    let (text, options) = prepare(bytes, max_mib)?;
    let all: Vec<serde_saphyr::Spanned<serde_json::Value>> =
        serde_saphyr::from_multiple_with_options(&text, options)
            .map_err(|error| Invalid::from_parser(&error, &text, ""))?;
    Ok(all
        .into_iter()
        .filter(|each| !each.value.is_null())
        .map(|each| (each.referenced.line(), each.value))
        .collect())
}
