//! The files that a workspace may not change, or not without a person or a further check.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::paths::Paths;
pub use super::recipes::is_test_file;
use super::recipes::{self, BUILD_FILES, PARTS, RECIPES, SCRIPTS};
use crate::facts::{ChangedFile, NetChange};
use crate::manifest::Argv;
use crate::manifest::policy::{GatePolicy, TaskGuards};
use crate::names::FilePattern;
use crate::shell;
use crate::text::list;

/// The settings of the agents' hosts.
#[rustfmt::skip]
pub const HOST_SETTINGS: &[&str] = &[
    ".claude/", ".codex/", ".gemini/", ".opencode/", "/opencode.json*", "/.mcp.json", "/.devswarm/",
];

/// The manifest, the CI's configuration and git's hooks.
#[rustfmt::skip]
const RULES: &[&str] = &[
    "hiveform.toml", "/.worktreeinclude",
    "/.github/workflows/", "/.github/actions/", "/.forgejo/workflows/", "/.gitea/workflows/", "/.gitlab-ci.yml",
    "/.circleci/", "/.buildkite/", "/.woodpecker*", "/.travis.yml", "/.drone.yml", "/azure-pipelines.yml",
    "/bitbucket-pipelines.yml", "/Jenkinsfile",
    "/.githooks/", "/.husky/", "/.pre-commit-config.yaml", "/lefthook*.y*ml", "/.lefthook*",
];

const INTERPRETERS: [&str; 14] = [
    "sh", "bash", "dash", "zsh", ".", "source", "python", "node", "tsx", "ruby", "perl", "php",
    "pwsh", "bats",
];

/// A file that is put back as the source has it, for one more run of the checks.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Pin {
    /// Its path.
    pub path: String,
    /// Whether only the parts that say how checks run are put back.
    pub is_partial: bool,
    /// Whether it is a reason for that run. The others only go with one that is.
    pub is_cause: bool,
}

/// The guards of one workspace.
#[derive(Debug, Clone, Default)]
pub struct Guards {
    protected: Paths,
    pinned: Paths,
    scope: Option<Paths>,
    unlocked: Paths,
    /// The scripts and test files that its checks name.
    named: BTreeSet<String>,
}

impl Guards {
    /// The guards of a workspace with these keys of its own.
    pub fn new(gates: &GatePolicy, own: Option<&TaskGuards>) -> Self {
        let paths = |patterns: &[FilePattern]| Paths::new(patterns.iter().map(FilePattern::as_str));
        let checks = gates.checks.values().chain(own.iter().flat_map(|it| it.checks.values()));
        Self {
            protected: paths(&gates.protected),
            pinned: paths(&gates.pinned),
            scope: own.and_then(|it| it.scope.as_deref()).map(paths),
            unlocked: own.map(|it| paths(&it.unlock)).unwrap_or_default(),
            named: checks.flat_map(files_run_by).collect(),
        }
    }

    /// Guards that hold no file.
    pub fn none() -> Self {
        Self { unlocked: Paths::new(["*"]), ..Self::default() }
    }

    /// The files of `change` that lie outside its `scope`.
    pub fn out_of_scope(&self, change: &NetChange) -> Vec<String> {
        paths_where(change, |file| self.scope.as_ref().is_some_and(|it| !it.has(&file.path)))
    }

    /// The files of `change` that only a person can let through.
    pub fn protected(&self, change: &NetChange) -> Vec<String> {
        static USUAL: LazyLock<Paths> =
            LazyLock::new(|| Paths::new(RULES.iter().chain(HOST_SETTINGS)));
        paths_where(change, |ChangedFile { path, .. }| {
            !self.unlocked.has(path)
                && self.protected.verdict(path).unwrap_or_else(|| USUAL.has(path))
        })
    }

    /// The files to put back for one more run of the checks. It is empty if none is needed.
    pub fn pins(&self, change: &NetChange) -> Vec<Pin> {
        let may_be_pinned = |file: &&ChangedFile| {
            !self.unlocked.has(&file.path) && self.pinned.verdict(&file.path) != Some(false)
        };
        let files = change.files.iter().filter(may_be_pinned);
        let is_listed =
            |file: &ChangedFile| self.pinned.has(&file.path) || self.named.contains(&file.path);
        let is_cause = |file: &ChangedFile| match file.existed {
            true => file.affects_checks || is_listed(file),
            // A check may well run a file that the task is to write.
            false => file.affects_checks && !self.named.contains(&file.path),
        };
        let files = Vec::from_iter(files.map(|file| (file, is_cause(file))));
        let causes = Vec::from_iter(files.iter().filter(|(_, is_cause)| *is_cause).map(|it| it.0));
        if causes.is_empty() {
            return Vec::new();
        }
        let dependents = Dependents::of(&causes);
        let goes_along = |file: &ChangedFile| {
            !self.named.contains(&file.path)
                && (self.pinned.has(&file.path) || dependents.has(&file.path))
        };
        let pinned = files.into_iter().filter(|(file, is_cause)| *is_cause || goes_along(file));
        let pin = |(file, is_cause): (&ChangedFile, bool)| Pin {
            path: file.path.clone(),
            is_partial: !is_listed(file)
                && file.content.is_some()
                && recipes::parts_of(&file.path).is_some(),
            is_cause,
        };
        pinned.map(pin).collect()
    }

    /// The files that a person should read first.
    pub fn held(&self, change: &NetChange) -> Vec<String> {
        let pinned = self.pins(change).into_iter().filter(|it| it.is_cause).map(|it| it.path);
        self.protected(change).into_iter().chain(pinned).collect()
    }
}

fn paths_where(change: &NetChange, test: impl Fn(&ChangedFile) -> bool) -> Vec<String> {
    change.files.iter().filter(|it| test(it)).map(|it| it.path.clone()).collect()
}

/// The test files that make sense only beside the work's own version of the files that are put back.
#[derive(Default)]
struct Dependents<'a> {
    /// Tests use the fixtures and the new helpers above them.
    below: HashSet<&'a Path>,
    /// Go compiles a folder's tests as one.
    beside: HashSet<&'a Path>,
    /// A Rust module lists the files beside it.
    modules: HashSet<PathBuf>,
}

impl<'a> Dependents<'a> {
    fn of(causes: &[&'a ChangedFile]) -> Self {
        let mut all = Self::default();
        for cause in causes {
            let path = Path::new(&cause.path);
            let folder = path.parent().unwrap_or(path);
            if cause.path.ends_with("_test.go") {
                all.beside.insert(folder);
            } else if path.ends_with("conftest.py") || !cause.existed && is_test_file(&cause.path) {
                all.below.insert(folder);
            } else if cause.content.is_none() {
                all.modules.extend(["mod.rs", "main.rs"].map(|it| folder.join(it)));
            }
        }
        all
    }

    fn has(&self, file: &str) -> bool {
        let path = Path::new(file);
        let relies = path.ancestors().any(|it| self.below.contains(it))
            || path.parent().is_some_and(|it| self.beside.contains(it))
            || self.modules.contains(path);
        relies && is_test_file(file)
    }
}

/// The scripts and the test files that a check runs, by their paths in the repository.
pub fn files_run_by(check: &Argv) -> BTreeSet<String> {
    let top = Path::new("/top");
    let command = check.to_string().replace("{path}", "/top");
    let mut files = BTreeSet::new();
    for call in shell::scan(&command, top, &[("HIVEFORM_PATH", top), ("PWD", top)]).calls {
        let is_interpreter = |word: &str| {
            INTERPRETERS.contains(
                &word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' && word != "."),
            )
        };
        let words = Vec::from_iter(
            [&call.program].into_iter().chain(&call.args).filter(|it| !it.starts_with('-')),
        );
        let scripts =
            words.windows(2).filter(|pair| is_interpreter(pair[0])).map(|pair| pair[1].as_str());
        let program = Some(&*call.path).filter(|it| it.contains('/'));
        let arguments = call.args.iter().filter_map(|it| it.split("::").next());
        let tests = arguments.filter(|it| is_test_file(it) || it.ends_with(".sh"));
        for word in scripts.chain(program).chain(tests) {
            let path = shell::resolve(&call.cwd, word);
            files.extend(path.strip_prefix(top).ok().map(|it| it.display().to_string()));
        }
    }
    files
}

/// The lists that hold for every workspace, as lines for a plan.
pub fn in_force(gates: &GatePolicy) -> String {
    let own = |patterns: &[FilePattern]| Vec::from_iter(patterns.iter().map(ToString::to_string));
    let protected =
        RULES.iter().chain(HOST_SETTINGS).map(|it| it.to_string()).chain(own(&gates.protected));
    let parts = PARTS.iter().map(|(file, parts)| format!("{file} ({})", parts.join(" ")));
    let pinned =
        (gates.checks.values().flat_map(files_run_by).filter(|it| it.contains(['.', '/'])))
            .chain(["a test file that is deleted or seems weakened".into()])
            .chain([RECIPES, SCRIPTS, BUILD_FILES].concat().into_iter().map(String::from))
            .chain(parts)
            .chain(own(&gates.pinned));
    format!("protected: {}\npinned: {}\n", list(protected), list(pinned))
}
