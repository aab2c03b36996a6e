//! Whether a grant covers what an agent is about to do. This catches accidents, and is no security
//! boundary: an agent that can edit the tests and run them can run anything.

use std::path::{Path, PathBuf};

use crate::facts::agent_state::Refusal;
use crate::manifest::Allowed;
use crate::plan::grant::{Grant, Role};
use crate::shell::{self, Call, UNKNOWN, after_pattern, operands, resolve};
use crate::text::clipped;

/// Programs and builtins that open no file.
const HARMLESS: &str = ": [ basename break cd continue date dirname echo exit export false for \
    local popd printf pushd pwd read realpath readlink return seq set sleep test tr true type \
    uname unset wait which whoami";
/// Programs that read the files that they name.
const READERS: &str = "cat cksum cmp column comm cut diff du egrep fgrep file find grep head jq \
    ls md5sum nl od paste rg sha256sum sort stat tac tail tree uniq wc";
/// Programs that change the files that they name.
const WRITERS: &str = "chmod cp ln mkdir mv patch rm rmdir tee touch truncate unlink";
/// Programs that only run another, which is judged by itself.
const WRAPPERS: &str = "bash builtin command dash env eval find nice sh time timeout xargs zsh";
/// git's verbs that change nothing.
const GIT_READERS: &str = "blame cat-file check-ignore cherry describe diff diff-tree \
    for-each-ref grep log ls-files ls-tree merge-base name-rev range-diff rev-list rev-parse \
    shortlog show show-ref status version";
/// git's verbs that change only the worktree, beside those of the grant.
const GIT_WRITERS: &str = "am apply clean";
/// With one of these set, a command is no longer the one that was judged.
const REDIRECTING: [&str; 7] =
    ["PATH", "HOME", "LD_", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_CONFIG"];
const STREAMS: [&str; 4] = ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"];
const LONGEST_COMMAND: usize = 200;

/// The place in which an agent works.
pub struct Place<'a> {
    /// Its worktree, as a real path.
    pub worktree: &'a Path,
    /// The user's home.
    pub home: &'a Path,
    /// Further folders that it may read, such as that of its logs.
    pub readable: &'a [PathBuf],
    /// Its host's settings, relative to the worktree, which it may not change.
    pub settings: &'a [&'a str],
    /// Resolves the symlinks of a path, and says whether anything is there.
    pub look: fn(&Path) -> (PathBuf, bool),
}

/// Why one call is refused.
enum Objection {
    /// The grant does not name it. An entry with this many of its words would.
    Unnamed(usize),
    /// It reaches too far, for this reason.
    Outside(String),
}

impl Refusal {
    /// A refusal that no entry of `allow` would lift.
    pub fn new(command: &str, reason: impl Into<String>) -> Self {
        Self { command: clipped(command, LONGEST_COMMAND), reason: reason.into(), allow: None }
    }

    /// Whether it is of a program or a verb that the grant does not name, such as `git push`.
    pub fn is_of(&self, words: &str) -> bool {
        self.reason.strip_prefix('`').is_some_and(|named| named.starts_with(words))
    }

    /// What the agent is told.
    pub fn advice(&self, role: Role) -> String {
        let instead = match role {
            Role::Author => "or ask with `hiveform send --to-primary --question --message TEXT`",
            Role::Reviewer => "since a reviewer only reads, runs the checks and gives its verdict",
        };
        format!("hiveform refused `{}`: {}. Do without it, {instead}.", self.command, self.reason)
    }
}

impl Place<'_> {
    /// Refuses a change to a file outside the worktree, or to git's or the host's settings.
    pub fn may_write(&self, cwd: &Path, path: &str) -> Result<(), String> {
        if STREAMS.contains(&path) {
            return Ok(());
        }
        let resolved = resolve(cwd, path);
        if path.starts_with(UNKNOWN) || cwd.starts_with(Path::new("/").join(UNKNOWN)) {
            return Err("it writes to a path that cannot be told in advance; spell it out".into());
        }
        let (real, _) = (self.look)(&resolved);
        match real.strip_prefix(self.worktree) {
            Err(_) => Err(format!("it writes to {}, outside the worktree", resolved.display())),
            Ok(inner) if inner.iter().any(|part| part == ".git") => {
                Err("it writes to git's own files".into())
            }
            Ok(inner) if self.settings.iter().any(|it| inner.starts_with(it)) => {
                Err("it writes to the host's settings".into())
            }
            Ok(_) => Ok(()),
        }
    }

    /// Refuses to read a file outside the worktree. A word that names no file is taken for text.
    pub fn may_read(&self, cwd: &Path, path: &str) -> Result<(), String> {
        let resolved = resolve(cwd, path);
        // A pattern reads the folder that it is in.
        let is_plain = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?']);
        let (real, exists) = (self.look)(&PathBuf::from_iter(resolved.iter().take_while(is_plain)));
        let is_readable = real.starts_with(self.worktree)
            || self.readable.iter().any(|folder| real.starts_with(folder));
        if is_readable || !exists || STREAMS.contains(&path) {
            return Ok(());
        }
        Err(format!("it reads {}, outside the worktree", resolved.display()))
    }

    /// The calls of a script that runs in `cwd`.
    pub fn scan(&self, script: &str, cwd: &Path) -> shell::Scan {
        let script = script
            .replace("$(git rev-parse --show-toplevel)", "${HIVEFORM_PATH}")
            .replace("$(pwd)", "${PWD}");
        // Whatever these two hold, it leads nowhere but down.
        let name = Path::new("name");
        let variables = [
            ("HOME", self.home),
            ("HIVEFORM_PATH", self.worktree),
            ("HIVEFORM_NAME", name),
            ("HIVEFORM_BRANCH", name),
        ];
        shell::scan(&script, cwd, &variables)
    }
}

impl Grant {
    /// Refuses a shell script unless the grant covers every part of it.
    pub fn judge(&self, script: &str, cwd: &Path, place: &Place) -> Result<(), Refusal> {
        let whole = shlex::split(script).map(|words| Allowed { words, takes_more: false });
        if whole.as_ref().is_some_and(|whole| self.named.contains(whole)) {
            return Ok(());
        }
        // Where no shorter entry would do, the whole command is one, unless it is very long.
        let as_typed = Allowed::try_from(script.to_owned()).ok();
        let whole =
            whole
                .map(|it| {
                    if as_typed.as_ref() == Some(&it) { script.to_owned() } else { it.to_string() }
                })
                .filter(|it| it.len() <= LONGEST_COMMAND);
        let refuse =
            |reason: String| Refusal { allow: whole.clone(), ..Refusal::new(script, reason) };
        let scan = place.scan(script, cwd);
        if !scan.is_whole {
            return Err(refuse("it is too long or too deeply nested to be judged".into()));
        }
        let redirects = |name: &&String| REDIRECTING.iter().any(|it| name.starts_with(it));
        if let Some(name) = scan.assigned.iter().find(redirects) {
            return Err(refuse(format!("it sets {name}")));
        }
        let mut is_named = Vec::new();
        for call in &scan.calls {
            let wrapper = call.within.map(|index| &scan.calls[index]);
            let is_within_named = call.within.is_some_and(|index| is_named[index]);
            is_named.push(is_within_named || self.named.iter().any(|it| it.covers(call)));
            if is_within_named {
                continue;
            }
            let writes = call.outputs.iter().map(|file| place.may_write(&call.cwd, file));
            let reads = call.inputs.iter().map(|file| place.may_read(&call.cwd, file));
            writes.chain(reads).collect::<Result<(), _>>().map_err(refuse)?;
            if is_named.last() == Some(&true) {
                continue;
            }
            match self.judge_call(call, wrapper, place) {
                Ok(()) => {}
                Err(Objection::Outside(reason)) => return Err(refuse(reason)),
                Err(Objection::Unnamed(_)) if call.path.contains(UNKNOWN) => {
                    return Err(refuse("its program cannot be told in advance".into()));
                }
                Err(Objection::Unnamed(length)) => {
                    let words = [&call.path].into_iter().chain(&call.args).take(length);
                    let entry = Allowed::starting(words);
                    let reason = format!("`{}` is not in its grant", entry.words.join(" "));
                    return Err(Refusal { allow: Some(entry.to_string()), ..refuse(reason) });
                }
            }
        }
        Ok(())
    }

    fn judge_call(
        &self,
        call: &Call,
        wrapper: Option<&Call>,
        place: &Place,
    ) -> Result<(), Objection> {
        let Call { args, cwd, .. } = call;
        let system_folders = ["/bin/", "/usr/bin/"];
        let mut names = system_folders.iter().filter_map(|folder| call.path.strip_prefix(folder));
        let program = names.next().unwrap_or(&call.path);
        let reads = |paths: &[&String]| {
            paths.iter().try_for_each(|it| place.may_read(cwd, it)).map_err(Objection::Outside)
        };
        let writes = |paths: &[&String]| {
            if wrapper.is_some_and(|it| it.program == "xargs") {
                let reason = "it writes to paths that cannot be told in advance; use `find -exec`";
                return Err(Objection::Outside(reason.into()));
            }
            paths.iter().try_for_each(|it| place.may_write(cwd, it)).map_err(Objection::Outside)
        };
        let has =
            |flags: &[&str]| args.iter().any(|it| flags.iter().any(|flag| it.starts_with(flag)));
        let files = file_operands(args);
        match program {
            "" => Ok(()),
            "git" => self.judge_git(call, place),
            "hiveform" if self.standard.iter().any(|it| it.covers(call)) => Ok(()),
            "hiveform"
                if has(&["--help", "--version"]) || args.first().is_some_and(|it| it == "help") =>
            {
                Ok(())
            }
            "sed" if args.iter().any(|it| is_in_place(it)) => {
                let named = Vec::from_iter(args.iter().filter(|it| !it.is_empty()).cloned());
                writes(&after_pattern(&named, &[]))
            }
            "sed" => reads(&after_pattern(args, &[])),
            "awk" if !args.iter().any(|it| it.contains("system") || it.contains(['>', '|'])) => {
                reads(&after_pattern(args, &["-F", "-v"]))
            }
            "grep" | "egrep" | "fgrep" | "rg" if !has(&["--pre"]) => {
                reads(&after_pattern(args, &[]))
            }
            "find" if has(&["-delete", "-exec", "-fprint", "-fls", "-ok"]) => {
                let commands =
                    args.iter().filter(|it| it.starts_with("-exec") || it.starts_with("-ok"));
                if commands.count() > usize::from(call.is_wrapper) || has(&["-fprint", "-fls"]) {
                    return Err(Objection::Unnamed(1));
                }
                writes(&Vec::from_iter(args.iter().take_while(|it| !it.starts_with('-'))))
            }
            "sort" | "tree" if has(&["-o", "--output"]) => writes(&files),
            "uniq" if files.len() > 1 => writes(&files),
            "cp" | "ln" if files.len() > 1 && !has(&["-t", "--target"]) => {
                let (sources, target) = files.split_at(files.len() - 1);
                reads(sources).and_then(|()| writes(target))
            }
            "env" if !call.is_wrapper || has(&["-C", "--chdir"]) => Err(Objection::Unnamed(1)),
            "command" => Ok(()),
            _ if is_among(HARMLESS, program) => Ok(()),
            _ if is_among(READERS, program) => reads(&files),
            _ if is_among(WRITERS, program) && !has(&["--target", "--directory"]) => writes(&files),
            _ if is_among(WRAPPERS, program) && call.is_wrapper => Ok(()),
            _ => Err(Objection::Unnamed(1 + naming_words(args))),
        }
    }

    fn judge_git(&self, call: &Call, place: &Place) -> Result<(), Objection> {
        let command = operands(&call.args, &["-C", "-c"]);
        let mut options = call.args[..call.args.len() - command.len()].iter();
        let unnamed = Objection::Unnamed(2 + options.len());
        let mut folder = call.cwd.clone();
        while let Some(option) = options.next() {
            let is_harmless = match option.as_str() {
                "-C" => options.next().inspect(|path| folder = resolve(&folder, path)).is_some(),
                "-c" => options.next().is_some_and(|setting| is_harmless_setting(setting)),
                other => ["--no-pager", "-P", "--version", "--no-optional-locks"].contains(&other),
            };
            if !is_harmless {
                return Err(unnamed);
            }
        }
        let words = Vec::from_iter(command.iter().map(String::as_str));
        let Some((&verb, rest)) = words.split_first() else { return Ok(()) };
        let has_only = |flags: &str| {
            let mut given = rest.iter().filter(|word| word.starts_with('-'));
            given.all(|flag| is_among(flags, flag.split('=').next().unwrap_or(flag)))
        };
        let is_allowed = match (verb, rest) {
            _ if rest.iter().any(|word| word.starts_with("--output")) => false,
            ("rebase", _) if rest.iter().any(|it| *it == "-x" || it.starts_with("--exec")) => false,
            ("branch", _) if self.role == Role::Reviewer => {
                rest.iter().all(|it| it.starts_with('-'))
                    && has_only("-a -r -v --list --show-current")
            }
            ("branch", _) => has_only(
                "-a -r -v -vv --all --list --show-current --contains --merged --no-merged --format",
            ),
            ("config", [_] | ["get" | "list", ..]) => has_only("-l --list"),
            ("config", _) => rest.iter().any(|it| ["--get", "--get-all", "--list"].contains(it)),
            ("remote", [] | ["-v"] | ["get-url", ..]) | ("worktree", ["list", ..]) => true,
            ("tag", [] | ["-l" | "--list", ..]) | ("stash", ["list" | "show", ..]) => true,
            ("reflog", _) => !rest.iter().any(|it| ["expire", "delete", "drop"].contains(it)),
            _ if is_among(GIT_READERS, verb) || is_among(GIT_WRITERS, verb) => true,
            _ => self.standard.iter().any(|it| it.words == ["git", verb]),
        };
        if !is_allowed {
            return Err(unnamed);
        }
        if (place.look)(&folder).0.starts_with(place.worktree) {
            Ok(())
        } else {
            Err(Objection::Outside(format!(
                "it runs git in {}, outside the worktree",
                folder.display()
            )))
        }
    }
}

impl Allowed {
    fn covers(&self, call: &Call) -> bool {
        let Some((program, args)) = self.words.split_first() else { return false };
        *program == call.path
            && if self.takes_more { call.args.starts_with(args) } else { call.args == args }
    }
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it == word)
}

/// The arguments that may name files. The value of a flag such as `-d /` is a separator.
fn file_operands(args: &[String]) -> Vec<&String> {
    let is_separator =
        |at: usize| at > 0 && args[at] == "/" && ["-d", "-t"].contains(&&*args[at - 1]);
    let places = (0..args.len()).filter(|at| !args[*at].starts_with('-') && !is_separator(*at));
    places.map(|at| &args[at]).collect()
}

fn is_in_place(flag: &str) -> bool {
    let letters = flag.strip_prefix('-').unwrap_or_default();
    flag.starts_with("--in-place")
        || letters.trim_start_matches(['n', 'E', 'r', 's']).starts_with('i')
}

fn is_harmless_setting(setting: &str) -> bool {
    let names = ["user.", "color.", "advice.", "core.editor=", "core.pager=", "sequence.editor="];
    names.iter().any(|name| setting.starts_with(name))
}

/// How many arguments belong to a command's name, as in `npm install` and `python3 -m pytest`.
fn naming_words(args: &[String]) -> usize {
    let is_verb = |word: &str| word.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    match args {
        [flag, _, ..] if flag == "-m" => 2,
        [first, ..] if !first.starts_with('-') && is_verb(first) => 1,
        _ => 0,
    }
}
