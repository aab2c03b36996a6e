//! Reading the mesh's mail from its files.

use std::path::Path;

use crate::adapters::anti_hall;
use crate::agents::hooks::shell::{Call, operands, resolve};

/// The files whose contents a call would take in, as they were written.
pub fn files_shown(Call { program, args, inputs, .. }: &Call) -> impl Iterator<Item = &str> {
    let named = match program.as_str() {
        "grep" | "egrep" | "fgrep" | "rg" => {
            after_pattern(args, &["-A", "-B", "-C", "-m", "-g", "-t", "--glob", "--include"])
        }
        "sed" | "gsed" => after_pattern(args, &[]),
        "awk" | "gawk" | "mawk" => after_pattern(args, &["-F", "-v"]),
        "cat" | "tac" | "bat" | "head" | "tail" | "less" | "more" | "nl" | "od" | "xxd"
        | "hexdump" | "strings" | "base64" | "cut" | "sort" | "uniq" | "diff" | "dd" | "jq"
        | "sqlite3" => args.iter().collect(),
        _ => Vec::new(),
    };
    let redirected = inputs.iter().filter(move |_| program != "wc");
    named.into_iter().chain(redirected).map(|file| {
        // `dd` and SQLite have spellings of their own.
        let uri = file.strip_prefix("file:").and_then(|uri| uri.split('?').next());
        uri.or(file.strip_prefix("if=")).unwrap_or(file)
    })
}

/// The operands of a program whose first is a pattern or script, unless a flag gives that.
fn after_pattern<'a>(args: &'a [String], valued: &[&str]) -> Vec<&'a String> {
    let pattern_flags = ["-e", "-f", "--regexp", "--expression", "--file"];
    let valued = [valued, &pattern_flags].concat();
    let (mut rest, mut found) = (args, Vec::new());
    while let [operand, after @ ..] = operands(rest, &valued) {
        found.push(operand);
        rest = after;
    }
    let gives_pattern = |arg: &String| {
        let is_cluster = arg.starts_with('-') && !arg.starts_with("--");
        is_cluster && arg.ends_with(['e', 'f'])
            || pattern_flags.iter().any(|it| arg.starts_with(it) && !arg.starts_with("--files"))
    };
    found.split_off(usize::from(!args.iter().any(gives_pattern)).min(found.len()))
}

/// Whether the path, as it was written in `cwd`, names some of the mesh's mail.
pub fn is_mail(home: &Path, cwd: &Path, path: &str) -> bool {
    anti_hall::is_mail(home, &resolve(cwd, path))
}
