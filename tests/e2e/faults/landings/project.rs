//! The repository and the manifest that a seed starts from.

use strum::{Display, EnumString, VariantArray};

use super::shell::{Name, PERSON, Shell, write_lines};

/// Everybody edits this file, so it often has conflicts.
pub const SHARED_FILE: &str = "shared.txt";
/// Everybody edits this one too, but it has `merge=union`.
pub const UNION_FILE: &str = "CHANGELOG";
/// The author of the first commits' lines.
pub const FOUNDER: Name = "founder";
/// A workspace with no agent, which comes `after` the first one.
pub const DEPENDENT: Name = "later";

/// The words after a line's id that make trouble for the check.
pub const BROKEN: &str = "broken";
pub const UNTIDY: &str = "untidy";
pub const NEEDS: &str = "needs";

/// It mends an untidy file and passes, as `lint --fix` does. `~/meanwhile` runs during one check.
const CHECK: &str = r#"[ ! -e ~/meanwhile ] || { mv ~/meanwhile ~/now; sh ~/now; }
for file in lib/*.txt; do
  [ -e "$file" ] || continue
  while read -r id word needed; do
    case $word in
      broken) echo "$file is broken"; exit 1;;
      needs) [ -e "$needed" ] || { echo "$file needs $needed"; exit 1; };;
      untidy) echo "$id" > "$file";;
    esac
  done < "$file"
done"#;

/// A check that names the workspace. It notes each run.
const OWN_CHECK: &str = r#"echo "$1 $(git rev-parse HEAD)" >> ~/own-checks"#;

/// Merges as a forge does, from the common ancestor. Its arguments are a branch, a commit and an option.
const LAND: &str = r#"set -e
cd ~/forge
git fetch -q origin
git fetch -q ~/shop "$1"
git reset -q --hard origin/main
git merge -q --no-commit "$3" "$2"
git commit -qm "Land $1" -m "Landed-For: $1"
git push -q origin HEAD:main"#;

/// What the `commit-msg` hook adds to each message that no agent wrote.
pub const HOOK_TRAILER: &str = "Seen-By: commit-msg";
const COMMIT_MSG: &str = r#"#!/bin/sh
case $(git var GIT_COMMITTER_IDENT) in
  person*) git interpret-trailers --in-place --trailer "Seen-By: commit-msg" "$1"
esac"#;
const PRE_PUSH: &str = "#!/bin/sh\ngit rev-parse HEAD >> ~/pre-pushes";

/// A value of `gates.land`.
#[derive(Clone, Copy, PartialEq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Way {
    Squash,
    Merge,
    Rebase,
    Command,
    PullRequest,
}

impl Way {
    fn manifest_value(self, shell: &Shell) -> String {
        match self {
            Self::Squash | Self::Merge | Self::Rebase | Self::PullRequest => format!("\"{self}\""),
            Self::Command => {
                let option = shell.pick(["--squash", "--no-ff"]).unwrap();
                format!(r#"["sh", "$HOME/land", "{{branch}}", "{{commit}}", "{option}"]"#)
            }
        }
    }

    /// What precedes the workspace's name in the message of a landing.
    pub fn trailer(self) -> &'static str {
        match self {
            Self::Squash | Self::Merge | Self::Rebase | Self::PullRequest => "Hiveform-Workspace: ",
            Self::Command => "Landed-For: ",
        }
    }

    pub fn hiveform_writes_the_message(self) -> bool {
        matches!(self, Self::Squash | Self::Merge | Self::PullRequest)
    }

    pub fn hiveform_pushes(self) -> bool {
        !matches!(self, Self::Command | Self::PullRequest)
    }
}

pub struct Project {
    pub way: Way,
    pub names: Vec<Name>,
    has_review: bool,
    /// The workspace with `manual = []`.
    unreviewed: Option<Name>,
    /// The workspace that names `review` in its own `gates`, which must change nothing.
    lists_review: Option<Name>,
    pub has_dependent: bool,
    pub has_own_check: bool,
    pub has_hooks: bool,
    is_sparse: bool,
}

impl Project {
    pub fn random(way: Way, shell: &Shell) -> Self {
        let mut names = vec!["ann", "bob", "cyd"];
        if shell.chance(50) {
            names.push("dee");
        }
        let has_review = shell.chance(50);
        Self {
            way,
            names,
            has_review,
            unreviewed: (has_review && shell.chance(67)).then_some("bob"),
            lists_review: (has_review && shell.chance(50)).then_some("cyd"),
            has_dependent: shell.chance(20),
            has_own_check: shell.chance(15),
            has_hooks: shell.chance(15),
            is_sparse: shell.chance(15),
        }
    }

    pub fn needs_review(&self, name: Name) -> bool {
        self.has_review && self.unreviewed != Some(name)
    }

    /// Makes the remote, the Primary and the clones, but no workspace yet.
    pub fn create(&self, shell: &Shell) {
        let config = "[user]\nname = person\nemail = dev@example.com\n[init]\ndefaultBranch = main\n\
                      [maintenance]\nauto = false\n[receive]\nautogc = false\n[diff]\nrenames = false";
        let file = |path, length| {
            write_lines(path, &Vec::from_iter((0..length).map(|_| shell.new_line(FOUNDER))))
        };
        let mut steps = vec![
            write_lines("~/.gitconfig", &[config]),
            write_lines("~/check", &[CHECK]),
            "git init -q --template= --bare ~/origin.git".into(),
            "git -C ~/origin.git config core.logAllRefUpdates true".into(),
            "git init -q --template= && mkdir lib".into(),
            write_lines(".gitignore", &["hiveform.toml", "ignored*"]),
            write_lines(".gitattributes", &[format!("{UNION_FILE} merge=union")]),
            file(SHARED_FILE, 6),
            file(UNION_FILE, 2),
            file("lib/base.txt", 1),
            "git add -A && git commit -qm Start".into(),
            "git remote add origin ~/origin.git && git push -qu origin main".into(),
            "git clone -q --template= ~/origin.git ~/colleague".into(),
        ];
        if self.way == Way::Command {
            steps.push(write_lines("~/land", &[LAND]));
            steps.push("git clone -q --template= ~/origin.git ~/forge".into());
        }
        if self.has_own_check {
            steps.push(write_lines("~/own-check", &[OWN_CHECK]));
        }
        if self.has_hooks {
            steps.push("mkdir .git/hooks".into());
            steps.push(write_lines(".git/hooks/commit-msg", &[COMMIT_MSG]));
            steps.push(write_lines(".git/hooks/pre-push", &[PRE_PUSH]));
            steps.push("chmod +x .git/hooks/*".into());
        }
        steps.push(format!("cat > hiveform.toml <<END\n{}\nEND", self.manifest(shell)));
        shell.run(PERSON, &steps.join(" &&\n"));
    }

    /// Has hiveform create the workspaces, or says why it did not.
    pub fn open_workspaces(&self, shell: &Shell) -> Result<(), String> {
        let apply = shell.attempt(PERSON, "git pull -q && hiveform apply --confirm");
        if apply.code != Some(0) {
            return Err(apply.to_string());
        }
        if self.is_sparse {
            shell.run(PERSON, "git sparse-checkout set docs");
        }
        Ok(())
    }

    fn manifest(&self, shell: &Shell) -> String {
        let mut lines: Vec<String> = vec![
            "version = 1".into(),
            r#"units.scheduler = "none""#.into(),
            r#"units.supervisor.unattended = ["create", "check", "land"]"#.into(),
            format!("gates.land = {}", self.way.manifest_value(shell)),
            r#"gates.checks.tests_passed = ["sh", "$HOME/check"]"#.into(),
        ];
        let mut gates = r#""done", "merged", "tests_passed""#.to_owned();
        if self.has_own_check {
            lines.push(r#"gates.checks.own = ["sh", "$HOME/own-check", "{branch}"]"#.into());
            gates.push_str(r#", "own""#);
            lines.push(format!("gates.required = [{gates}]"));
        }
        if self.has_review {
            lines.push(r#"gates.manual = ["review"]"#.into());
        }
        for &name in &self.names {
            lines.push(format!("[workspaces.{name}]"));
            if self.unreviewed == Some(name) {
                lines.push("manual = []".into());
            }
            if self.lists_review == Some(name) {
                lines.push(format!(r#"gates = [{gates}, "review"]"#));
            }
        }
        if self.has_dependent {
            lines.push(format!("[workspaces.{DEPENDENT}]\nafter = [\"{}\"]", self.names[0]));
        }
        lines.join("\n")
    }
}
