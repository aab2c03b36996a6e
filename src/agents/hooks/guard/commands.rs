//! The rule that a call of `hivecontrol`, hiveform, anti-hall or git would break.

use std::path::Path;

use reconcilers::manifest::Rule;
use reconcilers::shell::{Call, UNKNOWN, operands, resolve};

use super::Suspicion;

/// The word after one of these is text, whatever it looks like.
const TEXT_FLAGS: [&str; 8] =
    ["--message", "--summary", "--reason", "--prompt", "--title", "-m", "-p", "-t"];

const HELP_FLAGS: [&str; 2] = ["--help", "-h"];
const CONFIRM_FLAGS: [&str; 2] = ["--confirm", "--confirm-ids"];

/// The rule that this call would break, if any.
pub fn suspicion(Call { program, args, cwd, .. }: &Call) -> Option<Suspicion> {
    let rule = match program.as_str() {
        "git" => return git(args, cwd),
        // This comes before the test for `--help`, because anti-hall's older releases run a verb
        // even when asked for its help.
        "devswarm.js" => mesh_verb(args),
        _ if has_flag(args, &HELP_FLAGS) => None,
        "hivecontrol" | "devswarm" => native(args),
        "hiveform" if has_flag(args, &CONFIRM_FLAGS) || verb(args, &["approve"]).is_some() => {
            Some(Rule::Confirm)
        }
        "hiveform" if verb(args, &["recover"]).is_some() => Some(Rule::ChildRecover),
        "hiveform" => mesh_verb(args),
        "cargo" => cargo_run(args).and_then(confirms),
        // Such as `$(which hiveform)`.
        UNKNOWN => confirms(args),
        _ => None,
    };
    Some(Suspicion { rule: rule?, folder: cwd.clone() })
}

/// For a program whose name is unknown and may be hiveform. The rule applies only if the verb is
/// one of hiveform's too.
fn confirms(args: &[String]) -> Option<Rule> {
    verb(args, &["apply", "undo"])?;
    (has_flag(args, &CONFIRM_FLAGS) && !has_flag(args, &HELP_FLAGS)).then_some(Rule::Confirm)
}

/// What `cargo run` passes to its program, unless it names another than hiveform.
fn cargo_run(args: &[String]) -> Option<&[String]> {
    let toolchain = args.iter().take_while(|arg| arg.starts_with('+')).count();
    let (_, args) = verb(&args[toolchain..], &["run", "r"])?;
    let own = args.iter().take_while(|arg| !["--", "apply", "undo"].contains(&arg.as_str()));
    let (own, passed) = args.split_at(own.count());
    let is_another = own.windows(2).any(|pair| {
        ["--bin", "--example", "-p", "--package"].contains(&&*pair[0]) && pair[1] != "hiveform"
    });
    (!is_another).then(|| &passed[usize::from(passed.first().is_some_and(|it| it == "--"))..])
}

fn native(args: &[String]) -> Option<Rule> {
    let (_, args) = verb(args, &["workspace"])?;
    let verbs = ["monitor", "read-messages", "message-child", "message-parent", "create"];
    Some(match verb(args, &verbs)?.0 {
        "monitor" | "read-messages" => Rule::NativeRead,
        "create" => Rule::ChildCreate,
        _ => Rule::NativeSend,
    })
}

fn mesh_verb(args: &[String]) -> Option<Rule> {
    let verbs = [
        "inbox",
        "mesh",
        "roster",
        "heartbeat",
        "register",
        "archive",
        "reap-orphans",
        "spawn",
        "done",
    ];
    let changes_mailbox = match verb(args, &verbs)? {
        ("spawn", _) => return Some(Rule::ChildCreate),
        ("inbox", rest) => {
            let verbs = [
                "messages",
                "pull",
                "ack",
                "ack-primary",
                "read",
                "read-primary",
                "drain-primary-legacy",
                "tick",
            ];
            verb(rest, &verbs)?.0 != "messages" || has_flag(args, &["--ack", "--ack-as-owner"])
        }
        ("mesh", rest) => verb(rest, &["read"]).is_some() && !has_flag(args, &["--peek", "--seq"]),
        ("roster", _) => has_flag(args, &["--ack"]),
        _ => true,
    };
    changes_mailbox.then_some(Rule::SubagentMailbox)
}

fn git(args: &[String], cwd: &Path) -> Option<Suspicion> {
    let valued = ["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"];
    let command = operands(args, &valued);
    let options = &args[..args.len() - command.len()];
    let mut folder = cwd.to_owned();
    for (at, option) in options.iter().enumerate() {
        let moves = option == "-C" || option == "--git-dir";
        let next = options.get(at + 1).filter(|_| moves).map(String::as_str);
        if let Some(path) = next.or(option.strip_prefix("--git-dir=")) {
            folder = resolve(&folder, path);
        }
    }
    let words: Vec<_> = command.iter().map(String::as_str).collect();
    let rule = match words[..] {
        _ if has_flag(args, &["--help", "-h", "--version"]) => return None,
        ["stash", "list" | "show" | "branch" | "create", ..] => return None,
        ["stash", ..] => Rule::GitStash,
        ["worktree", "add", ..] if starts_branch(&command[2..]) => Rule::ChildCreate,
        _ => return None,
    };
    Some(Suspicion { rule, folder })
}

/// A worktree on a new branch is a workspace. One for looking at a commit is not.
fn starts_branch(args: &[String]) -> bool {
    has_flag(args, &["-b", "-B", "--orphan"])
        || !has_flag(args, &["--detach", "-d"])
            && args.iter().filter(|arg| !arg.starts_with('-')).count() == 1
}

/// The first word that is no flag or flag's value, if it is one of `verbs`, and what follows it.
/// Which flags take a value is not known, so any may.
fn verb<'a>(args: &'a [String], verbs: &[&str]) -> Option<(&'a str, &'a [String])> {
    let mut may_be_value = false;
    for (at, arg) in args.iter().enumerate() {
        if verbs.contains(&arg.as_str()) {
            return Some((arg, &args[at + 1..]));
        }
        if !arg.starts_with('-') && !may_be_value {
            break;
        }
        may_be_value = arg.starts_with('-') && !arg.contains('=');
    }
    None
}

fn has_flag(args: &[String], flags: &[&str]) -> bool {
    let mut args = args.iter().take_while(|arg| *arg != "--");
    while let Some(arg) = args.next() {
        if flags.contains(&arg.split_once('=').map_or(arg, |(flag, _)| flag)) {
            return true;
        }
        if TEXT_FLAGS.contains(&arg.as_str()) {
            args.next();
        }
    }
    false
}
