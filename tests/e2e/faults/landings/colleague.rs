//! A colleague, who changes main without hiveform. Nothing that they push fails the check.

use strum::{Display, VariantArray};

use super::history::{History, Update};
use super::project::{BROKEN, SHARED_FILE, UNION_FILE};
use super::shell::{COLLEAGUE, Shell};

const UP_TO_DATE: &str = "git fetch -q && git reset -q --hard origin/main";

#[derive(Clone, Copy, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Push {
    AddFile,
    AddSharedLine,
    LeakKey,
    RevertLanding,
    /// Removes one of their own commits from the history, and replays the later ones.
    ForceOutOwnCommit,
    /// Does the same to a landing.
    ForceOutLanding,
}

impl Push {
    pub fn is_forced(self) -> bool {
        matches!(self, Self::ForceOutOwnCommit | Self::ForceOutLanding)
    }

    /// Returns whether main has moved, which a conflict or the lack of a target prevents.
    pub fn make(self, shell: &Shell, history: &History) -> bool {
        let Some(script) = self.script(shell, history) else { return false };
        let force = if self.is_forced() { " --force" } else { "" };
        let has_pushed = shell.succeeds(
            COLLEAGUE,
            &format!("{UP_TO_DATE} && {script} && sh ~/check && git push -q{force}"),
        );
        if has_pushed {
            shell.tally.count("colleagues' pushes", &self.to_string());
        } else {
            shell.run(COLLEAGUE, "git cherry-pick --quit");
        }
        has_pushed
    }

    fn script(self, shell: &Shell, history: &History) -> Option<String> {
        let commits = |range: &str| format!("$(git rev-list --first-parent {range})");
        match self {
            Self::AddFile => Some(add_file(shell)),
            Self::AddSharedLine => Some(add_line(shell, shell.pick([SHARED_FILE, UNION_FILE])?)),
            Self::LeakKey => Some(add_line(shell, &format!("leaked{}.pem", shell.number()))),
            Self::RevertLanding => {
                let Update { from, to, .. } = newest(shell, history, |it| it.is_landing)?;
                Some(format!("git revert --no-edit -m 1 {}", commits(&format!("{from}..{to}"))))
            }
            Self::ForceOutOwnCommit | Self::ForceOutLanding => {
                let only_adds = |it: &Update| {
                    let edits = shell.tree(&it.from).edits_to(&shell.tree(&it.to));
                    edits.iter().all(|edit| edit.adds)
                };
                let Update { from, to, .. } = newest(shell, history, |it| match self {
                    Self::ForceOutLanding => it.is_landing,
                    _ => it.by == COLLEAGUE && only_adds(it),
                })?;
                let mut script = format!("git reset -q --hard {from}");
                if *to != history.tip {
                    let later = commits(&format!("--reverse {to}..origin/main"));
                    script += &format!(" && git cherry-pick -m 1 --keep-redundant-commits {later}");
                }
                Some(script)
            }
        }
    }
}

/// The newest such update that is still among main's commits.
fn newest<'a>(
    shell: &Shell,
    history: &'a History,
    is_wanted: impl Fn(&Update) -> bool,
) -> Option<&'a Update> {
    let commits = shell.git(&format!("rev-list --first-parent {}", history.tip));
    history.updates.iter().rev().find(|update| {
        commits.contains(&update.to.0) && update.from != update.to && is_wanted(update)
    })
}

fn add_file(shell: &Shell) -> String {
    add_line(shell, &format!("lib/{COLLEAGUE}{}.txt", shell.number()))
}

fn add_line(shell: &Shell, path: &str) -> String {
    let line = shell.new_line(COLLEAGUE);
    format!("echo {line} >> {path} && git add -A && git commit -qm Outside")
}

/// Has the next check push a new file, so that main moves between a fetch and a push.
pub fn push_during_the_next_check(shell: &Shell) {
    let script = format!(
        "cd ~/colleague && export GIT_COMMITTER_NAME={COLLEAGUE} && {UP_TO_DATE} && {} && git push -q",
        add_file(shell)
    );
    shell.run(COLLEAGUE, &format!("echo '{script}' > ~/meanwhile"));
}

pub fn remove_what_is_broken(shell: &Shell) {
    let remove = format!("git rm -q $(git grep -l {BROKEN})");
    // A landing may have done it.
    shell.attempt(
        COLLEAGUE,
        &format!("{UP_TO_DATE} && {remove} && git commit -qm Mend && git push -q"),
    );
}
