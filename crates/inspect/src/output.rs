//! Prints a command's result as text or JSON. Every line is escaped, because most come from a cluster or a file.

use podgroup_plan::printable;
use std::io::{ErrorKind, IsTerminal, Write};
use std::ops::ControlFlow;

#[derive(Clone, Copy)]
pub enum OutputFormat {
    Text,
    Json,
}

/// Writes to standard output. It is no error if the reader, such as `head`, has closed the pipe.
pub fn print(text: &str) -> anyhow::Result<()> {
    print_while_read(text).map(drop)
}

/// Breaks if the reader has closed the pipe.
fn print_while_read(text: &str) -> anyhow::Result<ControlFlow<()>> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Ok(()) => Ok(ControlFlow::Continue(())),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        Err(error) => Err(error.into()),
    }
}

pub(crate) fn show<R: serde::Serialize>(
    result: &R,
    format: OutputFormat,
    write_text: impl FnOnce(&R, &mut Page),
) -> anyhow::Result<()> {
    let mut page = Page::new();
    match format {
        OutputFormat::Text => write_text(result, &mut page),
        OutputFormat::Json => page.json(result)?,
    }
    print(&page.text)
}

#[derive(Clone, Copy)]
pub(crate) enum Style {
    Heading,
    Good,
    Warning,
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
    pub fn new() -> Self {
        let allows_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self {
            text: String::new(),
            has_colour: allows_colour && std::io::stdout().is_terminal(),
        }
    }

    /// Breaks if the reader has closed the pipe.
    pub fn print(&self) -> anyhow::Result<ControlFlow<()>> {
        print_while_read(&self.text)
    }

    pub fn json(&mut self, value: &impl serde::Serialize) -> anyhow::Result<()> {
        for line in serde_json::to_string_pretty(value)?.lines() {
            self.line(line);
        }
        Ok(())
    }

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
            Style::Warning => "33",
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
