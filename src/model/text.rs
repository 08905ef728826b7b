//! Small helpers for words and numbers, and for text that came from outside.

use std::fmt::Display;
use std::time::Duration;

/// Characters that move a cursor, hide text or reorder it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// One line that is safe for a terminal or a YAML comment.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// One word of a command that the reader may paste into a shell.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(&printable(text)).map(String::from).unwrap_or_default()
}

/// "1 node", "2 nodes".
pub fn plural<N: Display>(count: N, noun: &str) -> String {
    let count = count.to_string();
    format!(
        "{count} {noun}{}",
        if count == "1" {
            ""
        } else if noun.ends_with("ch") {
            "es"
        } else {
            "s"
        }
    )
}

pub fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// "33", "33 and 34", "33, 34 and 39".
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = Vec::from_iter(items);
    match items.pop() {
        Some(last) if items.is_empty() => last.to_string(),
        Some(last) => format!("{} and {last}", join(items, ", ")),
        None => String::new(),
    }
}

pub fn span(duration: Duration) -> String {
    match duration.as_secs_f64() {
        s if s < 9.95 => format!("{s:.1} s"),
        s if s < 120.0 => format!("{s:.0} s"),
        s if s < 7200.0 => format!("{:.0} min", s / 60.0),
        s if s < 259_200.0 => format!("{:.0} h", s / 3600.0),
        s => format!("{:.0} days", s / 86_400.0),
    }
}

/// At least three significant digits, so that a slow link never prints as 0.
pub fn figure(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(1.0, 9.0) } else { 0.0 };
    format!("{value:.0$}", decimals as usize)
}

/// A heading or a name without its letter case, blanks and punctuation.
pub fn key(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// The line, counted from 1, that holds a byte offset.
pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

/// What is wrong with a file's content, and where.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct ParseError {
    pub line: usize,
    pub cause: String,
}

impl ParseError {
    pub fn new(line: usize, cause: impl Display) -> Self {
        Self { line: line.max(1), cause: cause.to_string() }
    }

    /// For a line of a tool's output that cannot be read. Only the last one can have been cut off.
    pub fn bad_line(text: &str, number: usize, tool: &str) -> Self {
        let mut rest = text.lines().skip(number.saturating_sub(1)).map(str::trim);
        let start: String = rest.next().unwrap_or_default().chars().take(60).collect();
        let what = if rest.all(str::is_empty) { "cut-off or damaged" } else { "damaged or masked" };
        Self::new(number, format!("{what} {tool} line \"{start}\""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_stays_one_plain_line() {
        assert_eq!(printable("a\x1b[31m\nb\u{202e}\u{85}é"), "a\\u{1b}[31m\\nb\\u{202e}\\u{85}é");
        assert_eq!(shell_word("x; reboot"), "'x; reboot'");
    }

    #[test]
    fn a_slow_rate_never_prints_as_zero() {
        assert_eq!(
            [396.12, 4.2, 0.0492, 0.00004].map(figure),
            ["396.1", "4.20", "0.0492", "0.0000400"]
        );
    }
}
