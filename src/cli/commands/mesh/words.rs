//! Finding the verb. anti-hall takes flags anywhere, even before it.

use std::ffi::OsString;

use clap::Subcommand;

use super::{Verb, broadcasts, inbox};
use crate::cli::Command;

/// The command line with its verb first, if that is one of the agents'.
pub fn verb_first(mut words: Vec<OsString>) -> Option<Vec<OsString>> {
    let at = position(&words, 1, Command::has_subcommand)?;
    words[1..=at].rotate_right(1);
    let inner = match words[1].to_str()? {
        "inbox" => position(&words, 2, inbox::Verb::has_subcommand),
        "mesh" => position(&words, 2, broadcasts::Verb::has_subcommand),
        verb if Verb::has_subcommand(verb) => None,
        _ => return None,
    };
    if let Some(at) = inner {
        words[2..=at].rotate_right(1);
    }
    Some(words)
}

/// The first word from `start` on that is a verb, looking past flags and their values.
fn position(words: &[OsString], start: usize, is_verb: impl Fn(&str) -> bool) -> Option<usize> {
    const FREE_TEXT: [&str; 5] = ["-C", "--manifest", "--message", "--message-file", "--summary"];
    let is_flag = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
    for (at, word) in words.iter().enumerate().skip(start) {
        let before = Some(&words[at - 1]).filter(|before| at > start && is_flag(before));
        if before.is_some_and(|flag| FREE_TEXT.iter().any(|it| flag == it)) {
            continue;
        }
        if word.to_str().is_some_and(&is_verb) {
            return Some(at);
        }
        if before.is_none() && !is_flag(word) {
            break;
        }
    }
    None
}

/// One of anti-hall's verbs that change many things at once, and the command that stands for it.
pub fn bulk_verb(words: &[OsString]) -> Option<(&str, &'static str)> {
    const PLAN: &str = "hiveform plan --out plan.json";
    let is_bulk = |word: &str| {
        word.starts_with("reap-") || word.starts_with("reconcile-") || word == "prune-archived"
    };
    let at = position(words, 1, |word| {
        is_bulk(word) || word == "retention" || Command::has_subcommand(word)
    })?;
    match words[at].to_str()? {
        "retention" if words.get(at + 1)? == "run" => {
            Some(("retention run", "hiveform plan --target retention --out plan.json"))
        }
        verb => is_bulk(verb).then_some((verb, PLAN)),
    }
}
