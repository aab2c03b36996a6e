//! `hook`, which agent hosts call at each step of an agent.

use std::env;

use clap::Args;

use crate::agents::hooks;
use crate::cli::Exit;

#[derive(Args)]
pub struct Arguments {
    /// Answer only events from the project with this key
    #[arg(long, value_name = "KEY")]
    project: Option<String>,
}

pub fn run(arguments: &Arguments) -> Exit {
    hooks::run(arguments.project.as_deref());
    Exit::Done
}

/// Answers the installed forms of the hook without clap, whose command tree takes longer to build
/// than a guard takes to run. Any other form goes to `parse_and_run`, whose usage error must not
/// count as the hook's failure.
pub fn intercept(parse_and_run: fn() -> Exit) -> Exit {
    let words: Vec<_> = env::args_os().skip(1).collect();
    let words: Vec<_> = words.iter().map(|word| word.to_str()).collect();
    match words[..] {
        [Some("hook")] => hooks::run(None),
        [Some("hook"), Some("--project"), Some(key)] => hooks::run(Some(key)),
        [Some("wake-hook"), Some("--project"), Some(key)] if hooks::wait_to_wake(key) => {
            return Exit::WorkRemains;
        }
        [Some("grant-hook"), Some(file)] => hooks::apply_grant(file.as_ref()),
        [Some("wake-hook" | "grant-hook"), ..] => {}
        [Some("hook"), ..] => _ = parse_and_run(),
        _ => return parse_and_run(),
    }
    Exit::Done
}
