//! Every command, wherever its output goes.

use std::io;

use crate::rig::{Rig, Run, wait_until};

const EXEC: &str = r#"exec "$@""#;
/// In an order in which each has work to do. One that starts with `@` runs in a child.
const COMMANDS: &str = "--help, plan --help, inbox --help, paln, plan, plan --json, drift, \
    drift --format html, supervise, history, explain feat/api, graph, doctor, retention status, \
    validate, schema plan, completions bash, hook, man ../man, start nobody, recover nobody, \
    status, status --json, status --brief, report, report --format markdown, skill, \
    ui, add more, amend more -p new, restart more, drop more, revert more, \
    @propose next -p text, accept next, diff feat/api, logs feat/api, attach feat/api, \
    path feat/api, exec --all -- echo hi, clean, approve feat/api, reply feat/api -m yes, reject feat/api -m no, verdict pass, apply, \
    apply --confirm, undo --confirm, init, spawn extra, adopt extra, archive extra, unarchive extra, \
    send --broadcast --message hi, inbox read-primary, inbox count, mesh history, roster, @done, \
    @gate --set seen, @heartbeat, nudge nobody, wake-directive, register, ensure, register-primary, \
    workspaces list, diagnose, healthcheck, @merge, reconcile, archive-request nobody, \
    archive-ignore nobody, archive-unignore nobody";
/// These run until their reader goes.
const ENDLESS: [&str; 2] = ["watch", "wake-watch"];

/// Each command's exit code, in a project of its own.
fn codes(script: &str, run: impl Fn(&Rig, std::process::Command) -> Run) -> Vec<String> {
    let rig = Rig::lived_in();
    let each = COMMANDS.split(", ").map(|line| {
        let words = Vec::from_iter(line.trim_start_matches('@').split(' '));
        let mut command = rig.hiveform_within(script, &words);
        if line.starts_with('@') {
            command.current_dir(rig.worktree("feat/api"));
        }
        let code = run(&rig, command).code;
        assert!(matches!(code, Some(0..=2)), "{line} ended with {code:?}");
        format!("{line}: {code:?}")
    });
    each.chain([format!("{:?}", rig.outline())]).collect()
}

fn plain(script: &str) -> Vec<String> {
    codes(script, |rig, mut command| rig.run(&mut command))
}

fn closed_pipe() -> io::PipeWriter {
    io::pipe().unwrap().1
}

#[test]
fn no_command_is_left_out() {
    let help = Rig::new().hiveform(&["--help"]).stdout;
    let listed = help.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let tried =
        COMMANDS.split(", ").map(|line| line.trim_start_matches('@').split(' ').next().unwrap());
    let tried: Vec<_> = tried.chain(ENDLESS).chain(["ingest"]).collect();
    let missing: Vec<_> =
        listed.filter(|it| it.starts_with(char::is_lowercase) && !tried.contains(it)).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn closed_pipes_and_streams_change_no_outcome() {
    let expected = plain(EXEC);
    assert_eq!(plain(&format!("{EXEC} <&- >&- 2>&-")), expected);
    let unread = codes(EXEC, |rig, mut command| {
        rig.run(command.stdout(closed_pipe()).stderr(closed_pipe()))
    });
    assert_eq!(unread, expected);

    let rig = Rig::lived_in();
    for command in ENDLESS {
        rig.run(rig.hiveform_command(&[command]).stdout(closed_pipe())).exits(0);
    }
}

#[test]
fn ingest_goes_on_when_nobody_reads_its_log() {
    let rig = Rig::new();
    let app = rig.install_app("2.5.3");
    let mut ingest = rig.spawn(&mut rig.hiveform_command(&["ingest"]));
    ingest.stop_reading();
    for text in ["one", "two"] {
        app.enqueue("api", &rig.repo, text);
        wait_until("it has read the queue", || app.queued() == 0);
    }
    assert_eq!(ingest.ended(), None);
}

#[test]
fn a_narrow_terminal_and_no_color_change_no_outcome() {
    let on_screen = |setting: &str, check: fn(&str)| {
        codes(&format!("export TERM=xterm; {setting}; {EXEC} </dev/null"), |rig, command| {
            let run = rig.run_on_screen(command);
            check(&run.stdout);
            run
        })
    };
    let expected = plain(EXEC);
    assert_eq!(on_screen("stty cols 20 rows 5", |_| {}), expected);
    let colourless = on_screen("stty cols 40 rows 20; export NO_COLOR=1", |drawn| {
        let mut codes = drawn.split("\x1b[").skip(1);
        assert!(
            codes.all(|it| !it.trim_start_matches(|c: char| !c.is_alphabetic()).starts_with('m')),
            "{drawn}"
        );
    });
    assert_eq!(colourless, expected);
    let rig = Rig::lived_in();
    rig.run_on_screen(rig.hiveform_within(&format!("TERM=xterm {EXEC}"), &["plan"]))
        .says("\x1b[32m");
}
