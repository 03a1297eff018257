//! Text for terminals. Whatever comes from a cluster or a file passes through [`printable`].

use crate::cli::Output;
use podgroup_rules::Resources;
use std::io::{ErrorKind, IsTerminal, Write};

fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out control codes, and the marks that reorder text, as JSON does.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| {
            if is_unsafe(c) {
                format!("\\u{:04x}", u32::from(c))
            } else {
                c.into()
            }
        })
        .collect()
}

/// A reader that has closed the pipe is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

#[derive(Clone, Copy)]
pub enum Tone {
    Heading,
    Good,
    Bad,
}

/// Lines to print, in colour only on a terminal.
pub struct Page {
    text: String,
    in_colour: bool,
}

impl Page {
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.text += printable(text.as_ref()).trim_end();
        self.text.push('\n');
    }

    pub fn toned(&mut self, tone: Tone, text: impl AsRef<str>) {
        let code = match tone {
            Tone::Heading => "1",
            Tone::Good => "1;32",
            Tone::Bad => "1;31",
        };
        match self.in_colour {
            true => self.text += &format!("\x1b[{code}m{}\x1b[0m\n", printable(text.as_ref())),
            false => self.line(text),
        }
    }

    pub fn field(&mut self, name: &str, value: impl AsRef<str>) {
        self.line(format!("  {name:<14}{}", value.as_ref()));
    }

    /// The settings that were used, and what could not be known.
    pub fn footer(&mut self, settings: &str, notes: &[String]) {
        self.line(format!("Settings: {settings}"));
        notes
            .iter()
            .for_each(|note| self.line(format!("Note: {note}")));
    }
}

pub fn show<R: serde::Serialize>(
    report: &R,
    form: Output,
    as_text: impl FnOnce(&R, &mut Page),
) -> anyhow::Result<()> {
    let wants_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut page = Page {
        text: String::new(),
        in_colour: wants_colour && std::io::stdout().is_terminal(),
    };
    match form {
        Output::Json => serde_json::to_string_pretty(report)?
            .lines()
            .for_each(|line| page.line(line)),
        Output::Text => as_text(report, &mut page),
    }
    print(&page.text)
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few names.
pub fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 5;
    let more = if names.len() > SHOWN {
        format!(" and {} more", names.len() - SHOWN)
    } else {
        String::new()
    };
    format!("{}{more}", names[..names.len().min(SHOWN)].join(", "))
}

/// What a queue counts: the plain names, without the quota keys that repeat them.
pub fn is_queue_resource(name: &str) -> bool {
    !(name.starts_with("requests.")
        || name.starts_with("limits.")
        || matches!(name, "pods" | "count/pods"))
}

/// Such as `cpu 2, memory 4Gi, nvidia.com/gpu 1`.
pub fn amounts(resources: &Resources) -> String {
    let counted = resources.iter().filter(|(name, _)| is_queue_resource(name));
    let parts: Vec<_> = counted
        .map(|(name, amount)| format!("{name} {}", amount.spelled_for(name)))
        .collect();
    if parts.is_empty() {
        "nothing".into()
    } else {
        parts.join(", ")
    }
}
