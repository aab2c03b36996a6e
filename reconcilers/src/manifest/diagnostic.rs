//! A problem at one place in the manifest.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// Longer names get no suggestion, since comparing two names costs the product of their lengths.
const LONGEST_TYPO: usize = 256;

/// Errors are limited, since finding each one costs another pass over the manifest.
pub(super) const MOST_ERRORS: usize = 20;

/// An error in the manifest, with its position in the text.
#[derive(Debug, Clone, PartialEq)]
pub struct Diagnostic {
    pub message: String,
    /// Bytes of the manifest's text.
    pub span: Range<usize>,
    pub help: Option<String>,
}

/// A problem at a path of keys, before its place in the text is looked up.
pub(crate) struct Problem {
    /// The last element may name a string in a list.
    pub keys: Vec<String>,
    pub message: String,
    pub help: String,
}

impl Problem {
    pub fn new(keys: &[&str], message: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            keys: keys.iter().map(|&key| key.into()).collect(),
            message: message.into(),
            help: help.into(),
        }
    }

    pub(super) fn locate(self, document: &DeTable) -> Diagnostic {
        let span = span_in_table(document, &self.keys).unwrap_or_default();
        Diagnostic { message: self.message, span, help: Some(self.help) }
    }
}

/// The position of the deepest of `keys` that appears in the text.
fn span_in_table(table: &DeTable, keys: &[String]) -> Option<Range<usize>> {
    let (first, rest) = keys.split_first()?;
    let (key, value) = table.get_key_value(first.as_str())?;
    let deeper = match value.get_ref() {
        DeValue::Table(table) => span_in_table(table, rest),
        DeValue::Array(items) => {
            let is_named = |item: &&Spanned<DeValue>| {
                item.get_ref().as_str() == rest.first().map(String::as_str)
            };
            items.iter().find(is_named).map(Spanned::span)
        }
        _ => Some(value.span()),
    };
    deeper.or(Some(key.span()))
}

/// The candidate that `typed` most likely stands for.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = Some(typed).filter(|typed| typed.len() <= LONGEST_TYPO)?.to_lowercase();
    let distances = candidates.into_iter().filter(|it| it.len() <= LONGEST_TYPO).map(|candidate| {
        let extends =
            typed.len() > 2 && (candidate.starts_with(&typed) || typed.starts_with(candidate));
        let distance = strsim::osa_distance(&typed, &candidate.to_lowercase());
        let lacks_prefix = candidate.rsplit_once('/').is_some_and(|(_, last)| last == typed);
        let most = if lacks_prefix {
            1
        } else if extends {
            2
        } else {
            distance
        };
        (distance.min(most), candidate)
    });
    let tolerance = if typed.len() > 3 { 2 } else { 1 };
    distances.filter(|(distance, _)| *distance <= tolerance).min().map(|(_, candidate)| candidate)
}
