//! Reads YAML and JSON files as people really save them. Size and depth are limited, and an error names its line.

use crate::Lines;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Error, NonFiniteFloatPolicy, Options, Spanned};
use std::collections::BTreeMap;
use std::fmt;

pub const MAX_DEPTH: usize = 64;

/// The reason why a file was refused. It prints as one line without control codes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidFile {
    pub line: Option<u64>,
    pub message: String,
}

impl InvalidFile {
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
            } => describe_unknown("key", field, expected),
            Error::SerdeUnknownVariant {
                variant, expected, ..
            } => describe_unknown("value", variant, expected),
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
        let hint = line.and_then(|line| paste_hint(text, line));
        Self {
            line,
            message: message + hint.unwrap_or_default(),
        }
    }
}

/// Names a mistake that comes from pasting text, which the parser's own message would not reveal.
/// The line before is searched too, because the parser may notice the mistake one line late.
fn paste_hint(text: &str, line: u64) -> Option<&'static str> {
    let line = line as usize;
    let mut suspects = text.lines().take(line).skip(line.saturating_sub(2));
    suspects.find_map(|line| match line.trim_start() {
        _ if line.contains('\u{a0}') => {
            Some("; there is a non-breaking space here or just above, so type a plain one")
        }
        start if start.starts_with("//") => Some("; a comment starts with #, not //"),
        start if start.starts_with("```") => Some("; remove the Markdown fence"),
        _ => None,
    })
}

impl fmt::Display for InvalidFile {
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

impl std::error::Error for InvalidFile {}

/// Returns a message that says that `given` is not valid, and which valid value is most like it.
pub(crate) fn describe_unknown(what: &str, given: &str, valid: &[&str]) -> String {
    let typed: String = given.chars().take(64).collect::<String>().to_lowercase();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&typed, &name.to_lowercase());
    let nearest = valid
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .unwrap_or(&"");
    let given = podgroup_plan::quoted(given);
    format!(
        "unknown {what} {given}; the nearest valid one is \"{nearest}\" (all: {})",
        valid.join(", ")
    )
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark, which Windows PowerShell writes.
fn decode(bytes: &[u8]) -> Result<String, InvalidFile> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units)
            .map_err(|_| InvalidFile::new("it is not valid UTF-16; save it as UTF-8"))
    };
    let refused_at = |offset: usize| InvalidFile {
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

/// Returns the decoded text, and parser limits that are in proportion to the largest allowed size.
fn prepare(bytes: &[u8], max_mib: usize) -> Result<(String, Options), InvalidFile> {
    if bytes.len() > max_mib << 20 {
        return Err(InvalidFile::new(format!(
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

/// Reads a file that has one document. Returns `None` if the file is empty.
pub fn document<T: DeserializeOwned>(
    bytes: &[u8],
    max_mib: usize,
) -> Result<Option<T>, InvalidFile> {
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
    result.map_err(|error| InvalidFile::from_parser(&error, &text, &path))
}

/// Reads manifests as leniently as kubectl does. Returns each document that is not empty, with the line that it starts on.
pub fn documents(bytes: &[u8], max_mib: usize) -> Result<Vec<(u64, Value)>, InvalidFile> {
    let (text, options) = prepare_manifests(bytes, max_mib)?;
    let all: Vec<Spanned<Value>> = match serde_saphyr::from_multiple_with_options(&text, options) {
        Ok(all) => all,
        Err(error) => {
            return json_objects(&text).ok_or_else(|| InvalidFile::from_parser(&error, &text, ""));
        }
    };
    let documents = all.into_iter().filter(|each| !each.value.is_null());
    Ok(documents
        .map(|each| (each.referenced.line(), each.value))
        .collect())
}

/// Reads the same documents for the lines of their fields. They are found by the line that they start on.
pub fn lines_of_documents(bytes: &[u8], max_mib: usize) -> Option<BTreeMap<u64, Lines>> {
    let (text, options) = prepare_manifests(bytes, max_mib).ok()?;
    let all: Vec<Spanned<Lines>> = serde_saphyr::from_multiple_with_options(&text, options).ok()?;
    Some(
        all.into_iter()
            .map(|each| (each.referenced.line(), each.value))
            .collect(),
    )
}

fn prepare_manifests(bytes: &[u8], max_mib: usize) -> Result<(String, Options), InvalidFile> {
    let (text, mut options) = prepare(bytes, max_mib)?;
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    // A short commit hash, such as 1e45678, would otherwise be a number that is too large.
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    // Files that were joined keep their byte-order marks.
    let text = text.replace("\n\u{feff}", "\n");
    Ok((text, options))
}

/// Reads JSON objects in a row, as jq prints them. That is the one form of JSON that is not also YAML.
fn json_objects(text: &str) -> Option<Vec<(u64, Value)>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<serde_json::Map<_, _>>();
    let mut objects = Vec::new();
    let mut line = 1;
    let mut offset = 0;
    let count_lines = |text: &str| text.matches('\n').count() as u64;
    while let Some(object) = stream.next() {
        let with_leading_space = &text[offset..stream.byte_offset()];
        offset = stream.byte_offset();
        line += count_lines(with_leading_space);
        objects.push((
            line - count_lines(with_leading_space.trim_start()),
            object.ok()?.into(),
        ));
    }
    // One object that the YAML parser has refused is past one of its limits.
    (objects.len() > 1).then_some(objects)
}
