//! What docs/getting-started/install.md promises: the oldest git, man pages, completions, upgrade and removal.

use std::fs;

use crate::rig::{Rig, read};

const TOO_OLD: &str = "git is at 2.37.3, and hiveform needs git 2.38 or later";
const SAYS_OLD: &str = "case $* in --version) echo 'git version 2.37.3 (Apple Git-1)'; exit; esac";

#[test]
fn an_old_git_changes_nothing() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.apply();
    rig.commit(&rig.worktree("a"), "a", "a");
    rig.manifest("[workspaces.a]\n[workspaces.b]");
    rig.intercept_git(SAYS_OLD);
    rig.assert_writes_nothing(|| {
        for args in [["apply", "--confirm"], ["undo", "--confirm"], ["plan", "--fetch"]] {
            rig.hiveform(&args).exits(1).says(TOO_OLD).says("next: install a recent git");
        }
        rig.hiveform(&["spawn", "c"]).exits(2).says(TOO_OLD);
        rig.hiveform(&["archive", "a"]).exits(2).says(TOO_OLD);
        rig.hiveform_in(&rig.worktree("a"), &["merge"]).exits(2).says(TOO_OLD);
        rig.hiveform(&["doctor"]).exits(2).says(TOO_OLD);
    });
}

#[test]
fn with_an_old_git_the_timer_only_reports() {
    let rig = Rig::new();
    let units = "units = { scheduler = 'launchd', supervisor.unattended = ['create'] }";
    rig.manifest(&format!("project.remote = false\n{units}\n[workspaces.a]"));
    rig.hiveform(&["apply", "--confirm", "--target", "policy", "--target", "unit.*"]).exits(0);
    rig.intercept_git(SAYS_OLD);
    rig.sweep();
    rig.hiveform(&["drift", "--last"]).exits(2).says(TOO_OLD);
    assert!(!rig.worktree("a").exists());
}

#[test]
fn a_plan_asks_for_the_version_only_to_explain_a_failure() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.apply();
    rig.git(&rig.worktree("a"), &["switch", "-q", "--detach"]);
    let real = rig.run(rig.command("sh", &rig.root).args(["-c", "command -v git"])).stdout;
    let git = |script: &str| rig.program("git", &format!("{script}\nexec {} \"$@\"", real.trim()));
    git("case $* in --version) echo >> \"$HOME/asked\"; esac");
    rig.plan();
    assert!(rig.noted("asked").is_empty());

    let refuses = "case $* in *'config --list'*) echo 'unknown switch' >&2; exit 129; esac";
    git(refuses);
    rig.hiveform(&["plan"]).exits(1).says("git: unknown switch");
    git(&format!("{SAYS_OLD}\n{refuses}"));
    rig.hiveform(&["plan"]).exits(1).says(TOO_OLD);
}

#[test]
fn a_missing_git_is_named_once() {
    let rig = Rig::new();
    rig.manifest("");
    let run = |command| rig.run(rig.hiveform_command(&[command]).env("PATH", &rig.home));
    run("plan").exits(1).says("there is no git on PATH").says("next: install");
    run("doctor").exits(2).says("there is no git on PATH").says("1 problem.");
}

#[test]
fn man_shows_a_page_for_each_command() {
    let rig = Rig::new();
    rig.hiveform_in(&rig.home, &["man", "man/man1"]).exits(0);
    let mut pages = Vec::from_iter(
        fs::read_dir(rig.home.join("man/man1")).unwrap().map(|page| page.unwrap().file_name()),
    );
    let commands = crate::generated::commands(&rig);
    let mut names = Vec::from_iter(commands.iter().map(|words| {
        words.iter().fold("hiveform".to_owned(), |name, word| name + "-" + word) + ".1"
    }));
    pages.sort();
    names.sort();
    assert_eq!(pages, Vec::from_iter(names.iter().map(String::as_str)));

    rig.hiveform(&["man", "README.md/man1"]).exits(1).says("cannot write to README.md/man1");
    if rig.uses("man") {
        // man runs formatters, which differ from one system to the next.
        let path = std::env::var_os("PATH").unwrap();
        let man = |page| {
            let mut man = rig.command("man", &rig.home);
            rig.run(man.env("PATH", &path).args(["-M", "man", page])).exits(0)
        };
        man("hiveform").says("hiveform init").says("hiveform-plan(1)");
        man("hiveform-plan").says("--detailed-exitcode");
        man("hiveform-inbox-ack-primary").says("--receipt").says("--json");
    }
}

#[test]
fn shells_complete_commands_and_flags() {
    let rig = Rig::new();
    let run = |shell, script: &str| {
        rig.run(rig.command(shell, &rig.home).args(["-c", script])).exits(0).stdout
    };
    let bash = |line: &str| {
        let script = format!(
            "eval \"$(hiveform completions bash)\"; COMP_WORDS=({line})
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _hiveform hiveform \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD-1]}}\"
             echo \"${{COMPREPLY[*]}}\""
        );
        run("bash", &script)
    };
    assert_eq!(bash("hiveform pl"), "plan\n");
    assert_eq!(bash("hiveform drift --format m"), "markdown\n");
    assert_eq!(bash("hiveform roster --j"), "--json\n");
    assert_eq!(bash("hiveform inbox ack-primary --rec"), "--receipt\n");
    if rig.uses("fish") {
        let script = "hiveform completions fish | source; complete -C 'hiveform roster --j'";
        assert!(run("fish", script).starts_with("--json\t"));
    }
    if rig.uses("zsh") {
        let script = "hiveform completions zsh > _hiveform; zsh -n _hiveform || exit; fpath+=$PWD
                      autoload compinit; compinit -uD; echo $_comps[hiveform]";
        assert_eq!(run("zsh", script), "_hiveform\n");
    }
}

#[test]
fn shells_complete_branches() {
    let rig = Rig::new();
    rig.manifest("workspaces = { 'feat/api' = {}, other = {} }");
    rig.apply();
    let run = |shell, script: &str| {
        rig.run(rig.command(shell, &rig.repo).args(["-c", script])).exits(0).stdout
    };
    let bash = "eval \"$(hiveform completions bash)\"; COMP_WORDS=(hiveform logs fe); COMP_CWORD=2
                _hiveform_with_branches hiveform fe logs; echo \"${COMPREPLY[*]}\"";
    assert_eq!(run("bash", bash), "feat/api\n");
    if rig.uses("fish") {
        assert_eq!(
            run("fish", "hiveform completions fish | source; complete -C 'hiveform logs fe'"),
            "feat/api\n"
        );
    }
    if rig.uses("zsh") {
        let typed = "tmux -S ~/socket new -d zsh -f; send() { tmux -S ~/socket send-keys \"$@\"; }
                     send 'autoload compinit; compinit -uD; source <(hiveform completions zsh)' Enter 'hiveform logs fe' Tab";
        run("bash", typed);
        crate::rig::wait_until("zsh completes", || {
            run("bash", "tmux -S ~/socket capture-pane -p").contains("logs feat/api")
        });
        run("bash", "tmux -S ~/socket kill-server");
    }
}

#[test]
fn hooks_follow_a_binary_that_has_moved_and_go_with_an_empty_manifest() {
    let rig = Rig::new();
    let old = rig.root.join("old-hiveform");
    rig.run(rig.command("cp", &rig.root).arg(env!("CARGO_BIN_EXE_hiveform")).arg(&old)).exits(0);
    rig.manifest("hooks.agents = ['claude']\n[workspaces.a]");
    rig.run(rig.command(&old, &rig.repo).args(["apply", "--confirm"])).exits(0);
    let settings = || read(&rig.home.join(".claude/settings.json"));
    assert!(settings().contains("old-hiveform hook"));

    fs::remove_file(old).unwrap();
    rig.apply();
    assert!(settings().contains("/hiveform hook"));

    rig.manifest("");
    rig.apply();
    assert!(!settings().contains("hiveform"));
    assert!(rig.worktree("a").join("README.md").exists());
}
