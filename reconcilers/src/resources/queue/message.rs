//! The messages of landed commits.

use crate::plan::change::Land;

/// The trailer that names the workspace.
pub const WORKSPACE_TRAILER: &str = "Hiveform-Workspace";
/// The trailer that holds the digest of its prompt.
pub const TASK_TRAILER: &str = "Hiveform-Task";
/// git looks for no trailers below this line, which `git commit --verbose` writes.
const SCISSORS: &str = "# ------------------------ >8 ------------------------";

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
    /// The subject line for the squashed work. `commits` come oldest first.
    pub fn subject(&self, commits: &[Authored]) -> String {
        let title = self.title.as_deref().filter(|_| self.since.is_none());
        let first = title
            .or(commits.first().map(|commit| &*commit.message))
            .and_then(|it| it.trim().lines().next());
        first.unwrap_or(self.branch.as_str()).to_owned()
    }

    /// Every commit's message, leaving out a first line that repeats the subject.
    pub fn body(&self, commits: &[Authored]) -> String {
        let subject = self.subject(commits);
        let messages = Vec::from_iter(commits.iter().map(|commit| commit.message.trim()));
        match messages[..] {
            [only] if only.lines().next() == Some(&subject) => {
                only[subject.len()..].trim().to_owned()
            }
            [only] => only.to_owned(),
            _ => Vec::from_iter(messages.iter().map(|it| format!("* {it}"))).join("\n\n"),
        }
    }

    /// The message of one commit that stands for all of `commits`. Its author is the first one's.
    pub fn squash_message(&self, commits: &[Authored]) -> String {
        let mut others = Vec::new();
        for Authored { name, email, .. } in commits.iter().filter(|it| it.email != commits[0].email)
        {
            others.extend(
                Some(format!("Co-authored-by: {name} <{email}>\n"))
                    .filter(|it| !others.contains(it)),
            );
        }
        let text = format!("{}\n\n{}", self.subject(commits), self.body(commits));
        self.with_trailers(&text, &others.concat())
    }

    /// The message of a merge commit.
    pub fn merge_message(&self, commits: &[Authored]) -> String {
        self.with_trailers(&format!("Merge {}: {}", self.branch, self.subject(commits)), "")
    }

    /// Ends a message with the trailers by which a fresh clone knows that the task is finished.
    pub fn with_trailers(&self, message: &str, more: &str) -> String {
        format!(
            "{}{more}{WORKSPACE_TRAILER}: {}\n{TASK_TRAILER}: {}\n",
            before_trailers(message),
            self.branch,
            self.task
        )
    }
}

/// The message, ended so that git takes the lines that follow it for trailers.
fn before_trailers(message: &str) -> String {
    let message = message.trim().replace(SCISSORS, "# >8");
    // git reads trailers from the last paragraph alone, so the author's own must stay in it.
    match message.rsplit_once("\n\n") {
        Some((text, last)) if last.lines().all(|line| trailer_key(line).is_some()) => {
            // A commit that was picked from landed work names that work's task, not this one.
            let is_ours = |key: &str| {
                [WORKSPACE_TRAILER, TASK_TRAILER].iter().any(|it| it.eq_ignore_ascii_case(key))
            };
            let kept = last.lines().filter(|line| !trailer_key(line).is_some_and(is_ours));
            format!("{text}\n\n{}", String::from_iter(kept.map(|line| format!("{line}\n"))))
        }
        _ => message + "\n\n",
    }
}

/// With any other character in one key, as in `fix(my-app): ...`, git finds no trailer in the whole
/// paragraph.
fn trailer_key(line: &str) -> Option<&str> {
    let (key, _) = line.split_once(": ")?;
    (key.contains('-') && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')).then_some(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailers_join_only_a_paragraph_that_git_reads_as_trailers() {
        for (last, ended) in [
            ("Signed-off-by: A", "Signed-off-by: A\n"),
            ("fix(my-app): b", "fix(my-app): b\n\n"),
            ("src/my-app.rs: b", "src/my-app.rs: b\n\n"),
            ("Acked-by: A\nHiveform-Workspace: old\nhiveform-task: 1", "Acked-by: A\n"),
            ("Hiveform-Workspace: old", ""),
            (SCISSORS, "# >8\n\n"),
        ] {
            assert_eq!(before_trailers(&format!("Title\n\n{last}\n")), format!("Title\n\n{ended}"));
        }
    }
}
