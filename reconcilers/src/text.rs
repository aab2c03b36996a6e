//! Small pieces of wording that plans share.

use std::fmt::Display;

use jiff::SignedDuration;
use similar::TextDiff;

/// One word of a command that a person may paste into a shell.
pub fn quoted(word: impl Display) -> String {
    let word = word.to_string().replace('\0', "");
    shlex::try_quote(&word).expect("NUL is all that cannot be quoted").into_owned()
}

/// `1 action`, `2 actions`.
pub fn count(number: impl TryInto<u64> + Display + Copy, noun: &str) -> String {
    format!("{number} {noun}{}", if number.try_into().is_ok_and(|n| n == 1) { "" } else { "s" })
}

/// The items, separated by commas.
pub fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The first few items, and how many more there are.
pub fn some_of(items: impl IntoIterator<Item: Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = list(items.by_ref().take(most));
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// A duration in its largest whole unit.
pub fn roughly(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// A unified diff of two texts, with two lines of context.
pub fn unified_diff(before: &str, after: &str) -> String {
    TextDiff::from_lines(before, after).unified_diff().context_radius(2).to_string()
}

/// The diff of one key that changes.
pub(crate) fn swap(key: &str, from: &str, to: &str) -> String {
    Description::default().with(key, from).diff_to(&Description::default().with(key, to))
}

/// A resource as `key = value` lines, for one side of a diff.
#[derive(Default)]
pub(crate) struct Description(String);

impl Description {
    pub fn with(mut self, key: &str, value: impl Display) -> Self {
        for (index, line) in value.to_string().lines().enumerate() {
            let lead =
                if index == 0 { format!("{key:<7} =") } else { " ".repeat(key.len().max(7) + 2) };
            self.0 += &format!("{lead} {line}\n");
        }
        self
    }

    pub fn with_some(self, key: &str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |description, value| description.with(key, value))
    }

    pub fn diff_to(&self, after: &Self) -> String {
        unified_diff(&self.0, &after.0)
    }

    pub fn added(&self) -> String {
        unified_diff("", &self.0)
    }

    pub fn removed(&self) -> String {
        unified_diff(&self.0, "")
    }
}

/// Escapes every character that a terminal would act on, except line breaks, and the invisible tag
/// characters, which a model reads and a person does not.
pub fn inert(text: impl Display) -> String {
    let is_active = |c: char| {
        c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
    };
    let spelled = |c: char| match c {
        '\n' | '\t' => c.to_string(),
        c if is_active(c) => c.escape_default().to_string(),
        c => c.to_string(),
    };
    let text = text.to_string();
    if text.contains(is_active) { text.chars().map(spelled).collect() } else { text }
}

/// The text on one line, with its start cut off to leave a length of at most `most`.
pub fn clipped_start(text: &str, most: usize) -> String {
    let line = Vec::from_iter(clipped(text, usize::MAX).chars());
    if line.len() <= most {
        return line.into_iter().collect();
    }
    ['…'].iter().chain(&line[line.len() + 1 - most..]).collect()
}

/// The text on one line, cut to a length of at most `most`.
pub fn clipped(text: &str, most: usize) -> String {
    let line = Vec::from_iter(text.split_whitespace().take(most)).join(" ");
    if line.chars().count() <= most {
        return line;
    }
    line.chars().take(most - 1).chain(['…']).collect()
}

const QUOTED_LINES: usize = 10;

/// The last lines of a text, to follow a message.
pub fn quote_last_lines(text: &str) -> String {
    let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
    let last = &lines[lines.len().saturating_sub(QUOTED_LINES)..];
    last.iter().map(|line| format!("\n| {}", clipped(line, 400))).collect()
}
