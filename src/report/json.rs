//! JSON that is safe on a terminal: it also escapes the control characters that JSON allows raw.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::model::text::is_unsafe;

struct Escaping;

fn escape<W: Write + ?Sized>(out: &mut W, text: &str, keep: &[char]) -> io::Result<()> {
    if text.bytes().all(|byte| byte < 0x7f) {
        return out.write_all(text.as_bytes());
    }
    text.chars().try_for_each(|c| match is_unsafe(c) && !keep.contains(&c) {
        true => write!(out, "\\u{:04x}", u32::from(c)),
        false => write!(out, "{c}"),
    })
}

impl Formatter for Escaping {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        escape(out, text, &[])
    }
}

/// On one line.
pub fn write(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, Escaping))?)
}

pub fn render(value: &impl Serialize, pretty: bool) -> io::Result<String> {
    let mut bytes = Vec::new();
    if pretty {
        escape(&mut bytes, &serde_json::to_string_pretty(value)?, &['\n'])?;
    } else {
        write(&mut bytes, value)?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned() + "\n")
}
