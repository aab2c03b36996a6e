//! The messages of landed commits.

use indexmap::IndexSet;

use crate::plan::change::Land;
use crate::text::{clipped, inert};

/// The trailer that names the workspace.
pub const WORKSPACE_TRAILER: &str = "Hiveform-Workspace";
/// The trailer that holds the digest of its prompt.
pub const TASK_TRAILER: &str = "Hiveform-Task";
/// The trailer that holds its `attempt`, from the second on.
pub const ATTEMPT_TRAILER: &str = "Hiveform-Attempt";
/// What `git revert` writes before a commit's id.
pub const REVERT: &str = "This reverts commit ";
/// git looks for no trailers below this line, which `git commit --verbose` writes.
const SCISSORS: &str = "# ------------------------ >8 ------------------------";
/// Anywhere in a message, these make a CI service skip the commit.
const SKIP_MARKS: [&str; 6] =
    ["[skip ci]", "[ci skip]", "[no ci]", "[skip actions]", "[actions skip]", "***no_ci***"];
/// A subject that starts with one of these words only saves unfinished work.
const CHECKPOINT_WORDS: [&str; 7] =
    ["wip", "checkpoint", "tmp", "savepoint", "fixup!", "squash!", "amend!"];
/// So does one that is nothing but one of these.
const CHECKPOINT_SUBJECTS: [&str; 6] =
    ["", "temp", "save", "progress", "work in progress", "snapshot"];
const LONGEST_SUBJECT: usize = 72;
/// GitHub takes a body of 65,536 characters, which has two quotations and the trailers.
const LONGEST_QUOTE: usize = 24_000;

/// One of a workspace's own commits.
#[derive(Debug, Clone)]
pub struct Authored {
    /// Its author's name.
    pub name: String,
    /// Its author's address.
    pub email: String,
    /// Its whole message.
    pub message: String,
}

impl Land {
    /// Its title, if that is the subject. A follow-up has the subject of its own commits.
    pub fn title_as_subject(&self) -> Option<&str> {
        self.title.as_deref().filter(|_| self.since.is_none())
    }

    /// The subject line for the squashed work. `commits` come oldest first.
    pub fn subject(&self, commits: &[Authored]) -> String {
        let first_line = |text: &str| text.trim().lines().next().map(without_skip_marks);
        let written = commits.iter().map(|it| &*it.message).find(|it| !is_checkpoint(it));
        let summed_up = || Some(clipped(&first_line(self.summary.as_deref()?)?, LONGEST_SUBJECT));
        (self.title_as_subject().or(written).and_then(first_line))
            .or_else(summed_up)
            .unwrap_or_else(|| self.branch.to_string())
    }

    /// Its agent's summary, and each commit's message but for its trailers.
    pub fn body(&self, commits: &[Authored]) -> String {
        let subject = self.subject(commits);
        let texts = commits.iter().map(|it| split_trailers(&it.message).0);
        let says_something = |text: &&str| !is_checkpoint(text) || text.contains('\n');
        let texts = Vec::from_iter(texts.filter(says_something).map(without_skip_marks));
        let messages = match &texts[..] {
            [only] if only.lines().next() == Some(&subject) => vec![only[subject.len()..].into()],
            [only] => vec![only.clone()],
            all => all.iter().map(|it| format!("* {it}")).collect(),
        };
        let summary = self.summary.as_deref().map(without_skip_marks).filter(|it| *it != subject);
        let paragraphs = summary.iter().chain(&messages).map(|it| it.trim());
        Vec::from_iter(paragraphs.filter(|it| !it.is_empty())).join("\n\n")
    }

    /// The message of one commit that stands for all of `commits`, with the trailers of each. Its
    /// author is the first one's.
    pub fn squash_message(&self, commits: &[Authored]) -> String {
        let text = format!("{}\n\n{}", self.subject(commits), self.body(commits));
        join_trailers(&text, &trailers_of(commits))
    }

    /// The message of a merge commit.
    pub fn merge_message(&self, commits: &[Authored]) -> String {
        let summary = self.summary.as_deref().map(without_skip_marks).unwrap_or_default();
        format!("Merge {}: {}\n\n{summary}", self.branch, self.subject(commits)).trim().into()
    }

    /// The body of a pull request whose squash has `message`. It ends with that message's trailers,
    /// since a forge's merge queue takes no message but may take the body.
    pub fn pull_request_body(&self, message: &str, mask: impl Fn(&str) -> String) -> String {
        let (text, trailers) = split_trailers(message);
        let (subject, said) = text.split_once('\n').unwrap_or((text, ""));
        let task = self.prompt.as_ref().map(|it| &*it.0).or(self.title.as_deref());
        let said = if said.trim().is_empty() { subject } else { said };
        let task = task.map(|it| format!("**The task**\n\n{}\n\n", fenced(&mask(it))));
        let text = format!(
            "{}**What the agent says that it did**\n\n{}",
            task.unwrap_or_default(),
            fenced(said)
        );
        self.with_trailers(&join_trailers(&text, &trailers))
    }

    /// The message that `git revert` would write. `landed` are the commits of [`Self::reverts`].
    pub fn revert_message(&self, landed: &[Authored]) -> String {
        let first = landed.last().and_then(|it| it.message.lines().next());
        let reverts = self.reverts.iter().map(|commit| format!("{REVERT}{commit}.\n"));
        format!(
            "Revert \"{}\"\n\n{}",
            first.unwrap_or(self.branch.as_str()),
            String::from_iter(reverts)
        )
    }

    /// Ends a message with the trailers by which a fresh clone knows that the task is finished.
    pub fn with_trailers(&self, message: &str) -> String {
        let (text, mut trailers) = split_trailers(message);
        trailers.extend((self.attempt > 1).then(|| format!("{ATTEMPT_TRAILER}: {}", self.attempt)));
        trailers.push(format!("{WORKSPACE_TRAILER}: {}", self.branch));
        trailers.push(format!("{TASK_TRAILER}: {}", self.task));
        join_trailers(text, &trailers)
    }
}

/// Markdown in which `text` mentions nobody, closes no issue and hides nothing.
fn fenced(text: &str) -> String {
    let text = inert(without_skip_marks(text).replace("\r\n", "\n"));
    let (shown, rest) = text.split_at(text.floor_char_boundary(LONGEST_QUOTE));
    let longest_run = shown.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{shown}{}\n{fence}", if rest.is_empty() { "" } else { "…" })
}

/// A commit's message for its copy on the source.
pub fn replayed(message: &str) -> String {
    let (text, trailers) = split_trailers(message);
    join_trailers(text, &trailers)
}

/// The trailers of all commits, each once, and a `Co-authored-by` for each further author.
fn trailers_of(commits: &[Authored]) -> Vec<String> {
    let written = commits.iter().flat_map(|it| split_trailers(&it.message).1);
    let others = commits.iter().filter(|it| it.email != commits[0].email);
    let others = others.map(|it| format!("Co-authored-by: {} <{}>", it.name, it.email));
    let mut seen = IndexSet::new();
    let is_new = |it: &String| seen.insert(it.to_lowercase());
    written.chain(others).filter(|it| !has_key(it, "skip-checks")).filter(is_new).collect()
}

fn is_checkpoint(message: &str) -> bool {
    let subject = without_skip_marks(message.trim().lines().next().unwrap_or_default());
    let subject = subject.to_lowercase();
    let words = subject.split(|c: char| !c.is_alphanumeric() && c != '!');
    let words = Vec::from_iter(words.filter(|it| !it.is_empty()));
    words.first().is_some_and(|it| CHECKPOINT_WORDS.contains(it))
        || CHECKPOINT_SUBJECTS.contains(&&*words.join(" "))
}

fn without_skip_marks(text: &str) -> String {
    let mut text = text.to_owned();
    for mark in SKIP_MARKS {
        while let Some(at) = text.to_ascii_lowercase().find(mark) {
            let start = text[..at].trim_end_matches(' ').len();
            text.replace_range(start..at + mark.len(), "");
        }
    }
    text.trim().to_owned()
}

/// A message's text, and the trailers in its last paragraph. Those of hiveform are left out: a
/// commit that was picked from landed work names that work's task.
fn split_trailers(message: &str) -> (&str, Vec<String>) {
    let message = message.trim();
    let Some((text, last)) = message.rsplit_once("\n\n") else { return (message, Vec::new()) };
    let mut trailers = Vec::<String>::new();
    for line in last.lines() {
        match trailers.last_mut() {
            Some(open) if line.starts_with([' ', '\t']) => *open += &format!("\n{line}"),
            Some(_) if line.starts_with("(cherry picked from commit ") => {}
            _ if trailer_key(line).is_some() => trailers.push(line.to_owned()),
            _ => return (message, Vec::new()),
        }
    }
    trailers.retain(|it| {
        ![WORKSPACE_TRAILER, TASK_TRAILER, ATTEMPT_TRAILER].iter().any(|key| has_key(it, key))
    });
    (text.trim_end(), trailers)
}

fn join_trailers(text: &str, trailers: &[String]) -> String {
    let text = text.trim().replace(SCISSORS, "# >8");
    format!("{}\n", format!("{text}\n\n{}", trailers.join("\n")).trim_end())
}

fn has_key(trailer: &str, key: &str) -> bool {
    trailer_key(trailer).is_some_and(|it| it.eq_ignore_ascii_case(key))
}

/// With any other character in one key, as in `fix(my-app): ...`, git finds no trailer in the whole
/// paragraph.
fn trailer_key(line: &str) -> Option<&str> {
    let (key, _) = line.split_once(": ")?;
    (!key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')).then_some(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailers_are_only_a_paragraph_that_git_reads_as_trailers() {
        for (last, trailers) in [
            ("Signed-off-by: A", &["Signed-off-by: A"][..]),
            ("Fixes: #1\nNote: one\n two", &["Fixes: #1", "Note: one\n two"]),
            ("fix(my-app): b", &[]),
            ("src/my-app.rs: b", &[]),
            ("Acked-by: A\nHiveform-Workspace: old\nhiveform-task: 1", &["Acked-by: A"]),
        ] {
            assert_eq!(split_trailers(&format!("Title\n\n{last}\n")).1, trailers);
        }
        assert_eq!(join_trailers(&format!("A\n{SCISSORS}"), &["B: c".into()]), "A\n# >8\n\nB: c\n");
    }

    #[test]
    fn a_checkpoint_is_told_from_a_real_subject() {
        for subject in ["wip [skip ci]", "WIP: parser", "[wip] x", "fixup! Add it", ".", "Save"] {
            assert!(is_checkpoint(subject), "{subject}");
        }
        for subject in ["Wipe the cache", "Save drafts", "Add a parser [skip ci]", "Fix tmp paths"]
        {
            assert!(!is_checkpoint(subject), "{subject}");
        }
        assert_eq!(without_skip_marks("Add [Skip CI] a parser [no ci]"), "Add a parser");
    }
}
