//! Programs that run another one.

/// What a wrapper runs.
pub enum Inner<'a> {
    Command(&'a [String]),
    Script(String),
    /// A shell that reads its script from stdin.
    Input,
}

/// What `program` would run, if it is a known wrapper.
pub fn unwrap<'a>(program: &str, args: &'a [String]) -> Option<Inner<'a>> {
    let after = |valued: &[&str]| operands(args, valued);
    let value_of = |flags: &[&str]| {
        let at = args.iter().position(|arg| flags.contains(&arg.as_str()))?;
        Some(&args[at + 1..])
    };
    let script = |words: &[String]| Some(Inner::Script(words.join(" ")));
    let command = match program {
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" => return shell(args),
        "eval" => return script(after(&[])),
        "watch" => return script(after(&["-n", "--interval"])),
        "trap" => return script(after(&[]).get(..1)?),
        "su" | "script" => {
            let gives_script =
                |it: &String| it == "--command" || it.starts_with('-') && it.ends_with('c');
            match args.iter().skip_while(|arg| !gives_script(arg)).nth(1) {
                Some(text) => return Some(Inner::Script(text.clone())),
                // BSD's `script FILE COMMAND`.
                None => after(&[]).get(1..)?,
            }
        }
        "tmux" => {
            let (verb, rest) = after(&["-L", "-S", "-f"]).split_first()?;
            let runs = ["new", "split", "send", "run"].iter().any(|it| verb.starts_with(it));
            match operands(rest, &["-c", "-e", "-n", "-s", "-t"]) {
                _ if !runs => return None,
                // Keys are typed into a shell, and so is a command of one word.
                words if verb.starts_with("send") || words.len() == 1 => return script(words),
                command => command,
            }
        }
        "command" if has_letter(&args[..args.len() - after(&[]).len()], ['v', 'V']) => return None,
        "command" | "builtin" | "nohup" | "setsid" | "chronic" | "unbuffer" | "busybox"
        | "noglob" => after(&[]),
        "exec" => after(&["-a"]),
        "nice" | "ionice" => after(&["-n", "-c", "--adjustment"]),
        "time" => after(&["-f", "-o", "--format", "--output"]),
        "stdbuf" => after(&["-i", "-o", "-e"]),
        "caffeinate" => after(&["-t", "-w"]),
        "timeout" | "gtimeout" => after(&["-s", "-k", "--signal", "--kill-after"]).get(1..)?,
        "flock" => match after(&["-w", "-E", "--timeout"]).get(1..)? {
            [flag, text] if flag == "-c" => return Some(Inner::Script(text.clone())),
            command => command,
        },
        "xargs" => after(&["-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s"]),
        "find" => value_of(&["-exec", "-execdir"])?,
        "sudo" | "doas" => {
            without_assignments(after(&["-u", "-g", "-p", "-C", "-D", "-T", "--user", "--group"]))
        }
        "env" if args.first()? == "-S" => return script(&args[1..]),
        "env" => without_assignments(after(&["-u", "-C", "--unset", "--chdir"])),
        "npx" | "bunx" => after(&["-p", "--package"]),
        "node" | "nodejs" | "bun" | "deno" => {
            let rest = after(&["-r", "--require", "--import", "--loader"]);
            let flags = &args[..args.len() - rest.len()];
            let runs_no_file = ["-c", "--check", "-e", "--eval", "-p", "--print"];
            match rest {
                _ if flags.iter().any(|flag| runs_no_file.contains(&flag.as_str())) => return None,
                [run, rest @ ..] if run == "run" => operands(rest, &[]),
                _ => rest,
            }
        }
        _ => return None,
    };
    Some(Inner::Command(command))
}

fn shell(args: &[String]) -> Option<Inner<'_>> {
    let rest = operands(args, &["-o", "-O", "--rcfile", "--init-file"]);
    let flags = &args[..args.len() - rest.len()];
    match rest.first() {
        _ if has_letter(flags, ['n']) => None,
        Some(script) if has_letter(flags, ['c']) => Some(Inner::Script(script.clone())),
        Some(_) if !has_letter(flags, ['s']) => None,
        _ => Some(Inner::Input),
    }
}

/// What follows the leading flags. A `valued` flag takes the next word, even at the end of a
/// cluster such as `-euo`, unless the cluster starts with one and so is that flag's value.
pub fn operands<'a>(mut args: &'a [String], valued: &[&str]) -> &'a [String] {
    while let [flag, rest @ ..] = args
        && flag.starts_with('-')
    {
        if flag == "--" {
            return rest;
        }
        let is_valued = |letter: char| valued.contains(&format!("-{letter}").as_str());
        let takes_next = match flag.starts_with("--") {
            true => valued.contains(&flag.as_str()),
            false => flag
                .char_indices()
                .find(|(_, c)| is_valued(*c))
                .is_some_and(|(at, _)| at + 1 == flag.len()),
        };
        args = rest.get(usize::from(takes_next)..).unwrap_or_default();
    }
    args
}

/// The operands of a program whose first is a pattern or script, unless a flag gives that.
pub fn after_pattern<'a>(args: &'a [String], valued: &[&str]) -> Vec<&'a String> {
    let pattern_flags = ["-e", "-f", "--regexp", "--expression", "--file"];
    let valued = [valued, &pattern_flags].concat();
    let mut rest = args;
    let mut found = Vec::new();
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

fn has_letter<const N: usize>(flags: &[String], letters: [char; N]) -> bool {
    flags.iter().any(|it| it.starts_with('-') && !it.starts_with("--") && it.contains(letters))
}

fn without_assignments(words: &[String]) -> &[String] {
    &words[words.iter().take_while(|word| word.contains('=')).count()..]
}
