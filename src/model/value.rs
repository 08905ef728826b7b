//! A value is read, or is missing for a stated reason. It is never 0 by default.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize, Serializer};

use super::text::span;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Value<T> {
    /// Not asked for, or not in the input.
    #[default]
    NotRead,
    /// The hardware or its driver has no such thing.
    Unsupported,
    /// Reading it failed, for this reason.
    Unreadable(String),
    Read(T),
}

/// Snapshots store no other mark of a read that got no answer than these words in its reason.
pub const TIMED_OUT: &str = "timed out after";

/// The reason of a read that got no answer, as `Value::has_timed_out` knows it.
pub fn timed_out(wait: Duration) -> String {
    format!("{TIMED_OUT} {}", span(wait))
}

impl<T> Value<T> {
    pub fn has_timed_out(&self) -> bool {
        self.failure().is_some_and(|reason| reason.contains(TIMED_OUT))
    }

    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Read(value) => Some(value),
            _ => None,
        }
    }

    pub fn get_mut(&mut self) -> Option<&mut T> {
        match self {
            Self::Read(value) => Some(value),
            _ => None,
        }
    }

    pub fn failure(&self) -> Option<&str> {
        match self {
            Self::Unreadable(reason) => Some(reason),
            _ => None,
        }
    }

    pub fn was_not_asked(&self) -> bool {
        !self.was_asked()
    }

    pub fn was_asked(&self) -> bool {
        !matches!(self, Self::NotRead)
    }

    /// Takes the other value if this one was not asked for.
    pub fn fill(&mut self, other: Self) {
        if !self.was_asked() {
            *self = other;
        }
    }

    pub fn and_then<U>(self, next: impl FnOnce(T) -> Value<U>) -> Value<U> {
        match self {
            Self::NotRead => Value::NotRead,
            Self::Unsupported => Value::Unsupported,
            Self::Unreadable(reason) => Value::Unreadable(reason),
            Self::Read(value) => next(value),
        }
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Value<U> {
        self.and_then(|value| Value::Read(convert(value)))
    }
}

impl Value<String> {
    /// Text that does not parse is unreadable, and is kept as the reason.
    pub fn parse_with<U>(self, parse: impl FnOnce(&str) -> Option<U>) -> Value<U> {
        self.and_then(|text| match parse(&text) {
            Some(value) => Value::Read(value),
            None => Value::Unreadable(format!("unexpected text \"{text}\"")),
        })
    }
}

impl<T: fmt::Display> fmt::Display for Value<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRead => f.write_str("not read"),
            Self::Unsupported => f.write_str("not supported"),
            Self::Unreadable(reason) => write!(f, "unreadable ({reason})"),
            Self::Read(value) => value.fmt(f),
        }
    }
}

/// A counter's value. Counters are most of a snapshot, so one that was read is a bare number.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Count(pub Value<u64>);

impl Count {
    pub fn get(&self) -> Option<u64> {
        self.0.get().copied()
    }
}

impl From<u64> for Count {
    fn from(count: u64) -> Self {
        Self(Value::Read(count))
    }
}

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Value::Read(count) => serializer.serialize_u64(*count),
            missing => missing.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Value<u64>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a count, or the reason why there is none")
            }

            fn visit_u64<E>(self, count: u64) -> Result<Value<u64>, E> {
                Ok(Value::Read(count))
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Value<u64>, E> {
                Value::deserialize(StrDeserializer::new(text))
            }

            fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<Value<u64>, M::Error> {
                Value::deserialize(MapAccessDeserializer::new(map))
            }
        }
        deserializer.deserialize_any(Visitor).map(Self)
    }
}

impl JsonSchema for Count {
    fn schema_name() -> Cow<'static, str> {
        "Count".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<u64>(), generator.subschema_for::<Value<u64>>()] })
    }
}

/// One count for each link. A large cluster has tens of millions, and most lists hold one value
/// throughout, so such a list keeps it once.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema)]
#[schemars(with = "Vec<Count>")]
pub struct Counts {
    len: usize,
    /// Empty if every count is 0, and a single one if they are all the same.
    stored: Box<[Count]>,
}

static ZERO: Count = Count(Value::Read(0));

impl From<Vec<Count>> for Counts {
    fn from(mut counts: Vec<Count>) -> Self {
        let len = counts.len();
        let stored = match counts.iter().all(|count| *count == counts[0]) {
            true => counts.pop().into_iter().filter(|count| *count != ZERO).collect(),
            false => counts.into(),
        };
        Self { len, stored }
    }
}

impl Counts {
    fn of_link(&self, link: usize) -> &Count {
        self.stored.get(link).or(self.stored.first()).unwrap_or(&ZERO)
    }

    pub fn get(&self, link: usize) -> Option<&Count> {
        (link < self.len).then(|| self.of_link(link))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Count> {
        (0..self.len).map(|link| self.of_link(link))
    }

    /// A count that all links share comes once, and not at all if it is 0.
    pub fn stored_mut(&mut self) -> impl Iterator<Item = &mut Count> {
        self.stored.iter_mut()
    }

    /// Every link's count is 0.
    pub fn is_zero(&self) -> bool {
        self.len > 0 && self.stored.is_empty()
    }
}

impl<'de> Deserialize<'de> for Counts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Counts;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a sequence")
            }

            /// Zeros are only counted, up to the first count that is something else.
            fn visit_seq<S: de::SeqAccess<'de>>(self, mut seq: S) -> Result<Counts, S::Error> {
                let mut len = 0;
                let mut counts = Vec::new();
                while let Some(count) = seq.next_element::<Count>()? {
                    if !counts.is_empty() || count.get() != Some(0) {
                        counts.resize(len, ZERO.clone());
                        counts.push(count);
                    }
                    len += 1;
                }
                Ok(Counts { len, ..Counts::from(counts) })
            }
        }
        deserializer.deserialize_seq(Visitor)
    }
}

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_link_has_its_count_however_few_are_stored() {
        for text in ["[]", "[0]", "[0,0,0]", "[7,7,7]", "[0,7,0]", r#"["not_read","not_read"]"#] {
            let counts: Counts = serde_json::from_str(text).unwrap();
            assert_eq!(serde_json::to_string(&counts).unwrap(), text);
            assert_eq!(counts.is_zero(), ["[0]", "[0,0,0]"].contains(&text), "{text}");
            assert_eq!(counts.get(3), None);
        }
    }

    #[test]
    fn counts_keep_their_reason_through_json() {
        let text = r#"[18446744073709551615,"unsupported","not_read",{"unreadable":"EINVAL"}]"#;
        let counts: Vec<Count> = serde_json::from_str(text).unwrap();
        assert_eq!(counts[0].get(), Some(u64::MAX));
        assert_eq!(counts[3].0.failure(), Some("EINVAL"));
        assert_eq!(serde_json::to_string(&counts).unwrap(), text);
    }
}
