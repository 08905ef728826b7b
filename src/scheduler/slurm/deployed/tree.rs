//! The first document of a YAML text, as a tree whose every part knows its line.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::model::text::ParseError;

const DEEPEST: usize = 32;
pub const MOST_PARTS: usize = 2_000_000;

pub struct Part {
    pub line: usize,
    pub shape: Shape,
}

pub enum Shape {
    Scalar {
        text: String,
        is_unquoted: bool,
    },
    List(Vec<Part>),
    /// Keys and values by turns.
    Map(Vec<Part>),
}

pub enum Error {
    Invalid(ParseError),
    OverLimit(ParseError),
}

pub fn parse(text: &str) -> Result<Option<Part>, Error> {
    let mut open = Vec::<Part>::new();
    for (count, event) in Parser::new_from_str(text).enumerate() {
        let (event, span) = event.map_err(|error| {
            let parse_error =
                ParseError::new(error.marker().line(), format!("bad YAML: {}", error.info()));
            if parse_error.cause.contains("limit") {
                Error::OverLimit(too_deep(parse_error.line))
            } else {
                Error::Invalid(parse_error)
            }
        })?;
        let line = span.start.line();
        if open.len() > DEEPEST {
            return Err(Error::OverLimit(too_deep(line)));
        } else if count > MOST_PARTS {
            return Err(Error::OverLimit(ParseError::new(
                line,
                format!("it has more than the limit of {MOST_PARTS} parts"),
            )));
        }
        let done = match event {
            Event::Alias { .. } | Event::UnresolvedAlias { .. } => {
                return Err(Error::Invalid(ParseError::new(
                    line,
                    "a YAML alias, for which Slurm's limit is 0",
                )));
            }
            Event::Scalar { value, style, .. } => {
                // The parser gives a blank value as a tilde that takes no room.
                let value = if span.is_empty() { String::new() } else { value.into_owned() };
                Some(Part {
                    line,
                    shape: Shape::Scalar {
                        text: value,
                        is_unquoted: matches!(style, ScalarStyle::Plain { .. }),
                    },
                })
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                let is_list = matches!(event, Event::SequenceStart { .. });
                open.push(Part {
                    line,
                    shape: if is_list { Shape::List(Vec::new()) } else { Shape::Map(Vec::new()) },
                });
                None
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => open.pop(),
            _ => None,
        };
        match (done, open.last_mut()) {
            (Some(part), Some(Part { shape: Shape::List(parts) | Shape::Map(parts), .. })) => {
                parts.push(part)
            }
            (Some(part), _) => return Ok(Some(part)),
            (None, _) => {}
        }
    }
    Ok(None)
}

fn too_deep(line: usize) -> ParseError {
    ParseError::new(line, format!("it is nested deeper than the limit of {DEEPEST}"))
}
