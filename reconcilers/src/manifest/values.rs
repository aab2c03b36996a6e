//! The manifest's scalar values, read as people type them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use bytesize::{ByteSize, GB, GIB, KIB, MB, MIB};
use jiff::{SignedDuration, Span, SpanRelativeTo};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::Argv;
use crate::names::RemoteName;

/// Defines an enum of words that are read in any letter case, and with `-` for `_`.
macro_rules! keyword {
    (pub enum $name:ident { $($(#[$attribute:meta])* $variant:ident = $word:literal,)* }) => {
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, schemars::JsonSchema)]
        pub enum $name {
            $($(#[$attribute])* #[serde(rename = $word)] $variant,)*
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                match text.trim().to_lowercase().replace(['-', ' '], "_").as_str() {
                    $($word => Ok(Self::$variant),)*
                    _ => Err(serde::de::Error::unknown_variant(&text, &[$($word),*])),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)* })
            }
        }
    };
}
pub(super) use keyword;

/// A word for a built-in way, or a command.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Way<W> {
    /// The word for a built-in way.
    Method(W),
    /// A command of your own.
    Command(Argv),
}

impl<W> Way<W> {
    /// The user's own command, if it is one.
    pub fn command(&self) -> Option<&Argv> {
        match self {
            Self::Command(command) => Some(command),
            Self::Method(_) => None,
        }
    }
}

impl<'de, W: serde::de::DeserializeOwned> Deserialize<'de> for Way<W> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let is_word = |text: &&str| {
            !text.trim().contains(' ') || W::deserialize(toml::Value::from(*text)).is_ok()
        };
        match value.as_str().filter(is_word) {
            Some(text) => {
                W::deserialize(serde::de::value::StrDeserializer::new(text)).map(Self::Method)
            }
            None => Argv::try_from(value).map(Self::Command).map_err(serde::de::Error::custom),
        }
    }
}

impl<W: fmt::Display> fmt::Display for Way<W> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Method(method) => method.fmt(f),
            Self::Command(command) => command.fmt(f),
        }
    }
}

/// Implements `JsonSchema` for a type that has its own parser.
macro_rules! schema {
    ($name:ident, $schema:tt) => {
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

schema!(Version, {"type": "integer", "const": 1});
schema!(Interval, {"type": "string", "examples": ["90s", "30m", "1h 30m", "2 days"]});
schema!(MemorySize, {"type": "string", "examples": ["512MiB", "8GiB"]});
schema!(Remote, {"anyOf": [{"type": "string"}, {"const": false}]});
schema!(Argv, {"type": "array", "items": {"type": "string"}, "minItems": 1});
schema!(Agent, {"type": ["string", "array"], "items": {"type": "string"}, "examples": ["claude", "codex"]});

/// The manifest's `version` key. Only a version that this release can read is accepted.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Version;

impl TryFrom<toml::Value> for Version {
    type Error = String;
    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value.as_integer() {
            Some(1) => Ok(Self),
            Some(2..) => {
                Err(format!("unknown version {value}: this hiveform reads version 1; upgrade it"))
            }
            _ => Err(format!("unknown version {value}: write `version = 1`")),
        }
    }
}

/// A length of time, such as `30m`, `1h 30m` or `2 days`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "String")]
pub struct Interval(pub SignedDuration);

/// How long `run`, a check or `land` may take.
pub(crate) const DEFAULT_TIMEOUT: Interval = Interval::minutes(30);

impl Interval {
    /// An interval of `count` minutes.
    pub const fn minutes(count: i64) -> Self {
        Self(SignedDuration::from_mins(count))
    }

    /// An interval of `count` days of 24 hours.
    pub fn days(count: u16) -> Self {
        Self(SignedDuration::from_hours(24 * i64::from(count)))
    }

    /// The same length as a standard `Duration`.
    pub fn to_std(self) -> std::time::Duration {
        self.0.unsigned_abs()
    }
}

impl FromStr for Interval {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let span = text.trim().to_lowercase().parse::<Span>();
        span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .ok()
            .filter(|duration| !duration.is_negative())
            .map(Self)
            .ok_or_else(|| {
                format!(
                    "{text:?} is not a duration; write it like \"90s\", \"30m\", \"2h\" or \"7d\""
                )
            })
    }
}

impl TryFrom<toml::Value> for Interval {
    type Error = String;
    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::String(text) if text.trim() == "0" => Ok(Self::minutes(0)),
            toml::Value::Integer(0) => Ok(Self::minutes(0)),
            toml::Value::String(text) => text.parse(),
            other => Err(format!("{other} has no unit; write a duration in quotes, like \"30m\"")),
        }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl From<Interval> for String {
    fn from(interval: Interval) -> Self {
        interval.to_string()
    }
}

/// An amount of memory in bytes, written like `512MiB` or `8 GB`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "String")]
pub struct MemorySize(pub u64);

impl TryFrom<toml::Value> for MemorySize {
    type Error = String;
    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
        let has_unit = text.ends_with(char::is_alphabetic) && value.is_str();
        match text.parse::<ByteSize>() {
            Ok(size) if has_unit || size.as_u64() == 0 => Ok(Self(size.as_u64())),
            _ => Err(format!(
                "{value} is not a size; write it with a unit, like \"512MiB\" or \"8GiB\""
            )),
        }
    }
}

/// In the largest unit that gives a whole number, so that it reads back the same.
impl fmt::Display for MemorySize {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let units = [(GIB, "GiB"), (GB, "GB"), (MIB, "MiB"), (MB, "MB"), (KIB, "KiB")];
        let unit = units.into_iter().find(|(size, _)| self.0.is_multiple_of(*size));
        let (size, name) = unit.unwrap_or((1, "B"));
        write!(f, "{}{name}", self.0 / size)
    }
}

impl From<MemorySize> for String {
    fn from(size: MemorySize) -> Self {
        size.to_string()
    }
}

/// A remote's name, or `false` for none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "toml::Value")]
pub struct Remote(pub Option<RemoteName>);

impl From<Remote> for toml::Value {
    fn from(Remote(name): Remote) -> Self {
        name.map_or(false.into(), |name| name.as_str().into())
    }
}

impl TryFrom<toml::Value> for Remote {
    type Error = String;
    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::Boolean(false) => Ok(Self(None)),
            toml::Value::String(name) => {
                Ok(Self(Some(name.parse().map_err(|bad| format!("{bad}"))?)))
            }
            other => Err(format!("{other} is not a remote; write its name in quotes, or `false`")),
        }
    }
}

/// A program's name, or the program with its arguments.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Agent(pub Argv);

impl Default for Agent {
    fn default() -> Self {
        "claude".parse().expect("a program's name")
    }
}

impl std::str::FromStr for Agent {
    type Err = String;
    fn from_str(name: &str) -> Result<Self, String> {
        Self::try_from(toml::Value::from(name))
    }
}

impl TryFrom<toml::Value> for Agent {
    type Error = String;
    fn try_from(value: toml::Value) -> Result<Self, String> {
        let is_program = |text: &str| {
            !text.contains(" -")
                && text.split_once(' ').is_none_or(|(first, _)| first.contains('/'))
        };
        let is_name = value.as_str().is_some_and(is_program);
        Argv::try_from(if is_name { vec![value].into() } else { value }).map(Self)
    }
}
