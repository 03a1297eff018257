//! Prints a command's result as text or JSON. Every line is escaped, because most come from a cluster or a file.

use podgroup_plan::printable;
use std::io::{ErrorKind, IsTerminal, Write};

#[derive(Clone, Copy)]
pub enum OutputFormat {
    Text,
    Json,
}

/// Writes to standard output. It is no error if the reader, such as `head`, has closed the pipe.
pub fn print(text: &str) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub(crate) fn show<R: serde::Serialize>(
    result: &R,
    format: OutputFormat,
    write_text: impl FnOnce(&R, &mut Page),
) -> anyhow::Result<()> {
    let allows_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut page = Page {
        text: String::new(),
        has_colour: allows_colour && std::io::stdout().is_terminal(),
    };
    match format {
        OutputFormat::Text => write_text(result, &mut page),
        OutputFormat::Json => {
            for line in serde_json::to_string_pretty(result)?.lines() {
                page.line(line);
            }
        }
    }
    print(&page.text)
}

#[derive(Clone, Copy)]
pub(crate) enum Style {
    Heading,
    Good,
    Bad,
}

impl Style {
    pub fn good_if(is_good: bool) -> Self {
        if is_good { Self::Good } else { Self::Bad }
    }
}

pub(crate) struct Page {
    text: String,
    has_colour: bool,
}

impl Page {
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.text += printable(text.as_ref()).trim_end();
        self.text.push('\n');
    }

    pub fn styled_line(&mut self, style: Style, text: impl AsRef<str>) {
        if !self.has_colour {
            return self.line(text);
        }
        let ansi_code = match style {
            Style::Heading => "1",
            Style::Good => "1;32",
            Style::Bad => "1;31",
        };
        self.text += &format!("\x1b[{ansi_code}m{}\x1b[0m\n", printable(text.as_ref()));
    }

    pub fn field(&mut self, name: &str, value: impl AsRef<str>) {
        self.line(format!("  {name:<14}{}", value.as_ref()));
    }

    /// Says which settings were used, and what could not be read.
    pub fn footer(&mut self, settings: &str, notes: &[String]) {
        self.line(format!("Settings: {settings}"));
        for note in notes {
            self.line(format!("Note: {note}"));
        }
    }
}
