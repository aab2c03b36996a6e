//! A value of the `env_file` reaches agents and commands, and no store, report or command line.

use std::fs;

use crate::rig::{Crew, Rig, read, wait_until, write};

const KEY: &str = "sk-live-4f9a77c1d2e8b630";
/// The part of it that colours leave in one piece.
const TAIL: &str = "4f9a77c1d2e8b630";

fn with_key(manifest: &str) -> Crew {
    let crew = Crew(Rig::new());
    write(&crew.root.join("shop.env"), &format!("STRIPE={KEY}\n"));
    crew.manifest(&format!("setup.env_file = '../shop.env'\n{manifest}"));
    crew
}

#[track_caller]
fn assert_kept_nowhere(rig: &Rig) {
    for look in ["status", "report", "drift", "plan", "history", "roster", "logs a"] {
        let run = rig.hiveform(&Vec::from_iter(look.split(' ')));
        assert!(!run.to_string().contains(TAIL), "{look}\n{run}");
    }
    let found = rig.run(rig.command("grep", &rig.home).args(["-rl", TAIL, "."]));
    assert_eq!(found.stdout, "");
}

#[test]
fn every_verb_masks_it_although_its_own_environment_lacks_it() {
    let supervisor = "units = { scheduler = 'none', supervisor.notify = ['tell', '{summary}'] }";
    let agent = "setup.launch = 'headless'\nworkspaces.a.agent = ['sh', '-c', 'sleep 600']";
    let crew = with_key(&format!("{supervisor}\n{agent}"));
    crew.program("tell", "echo \"$1\" >> ~/told");
    crew.apply();
    crew.commit(&crew.worktree("a"), "a", "work\n");
    let said = format!("'is {KEY} right?'");
    let coloured = format!("'\x1b[31msk-live\x1b[m-{TAIL}'");

    let agent = format!(
        "hiveform send --to-primary --question --message {said}
         echo {coloured} | hiveform send --broadcast --message-stdin
         hiveform heartbeat --phase {said} --wip {said} --blockers {said} --summary {said}
         hiveform gate --set built --by {KEY}"
    );
    crew.script(&crew.worktree("a"), &agent);
    crew.sweep();
    crew.hiveform(&["status"]).says("is *** right?");
    assert!(read(&crew.home.join("told")).contains("is *** right?"));
    assert_kept_nowhere(&crew);

    crew.script(&crew.worktree("a"), &format!("hiveform done --summary {said}"));
    let person = format!(
        "hiveform reply a -m {said}; hiveform reject a -m {said}; hiveform spawn b -a sh -p {said}"
    );
    crew.script(&crew.repo, &person);
    crew.sweep();
    assert_kept_nowhere(&crew);
}

#[test]
fn output_is_masked_through_colours_line_breaks_and_pauses() {
    for launch in ["headless", "tmux"] {
        let crew = with_key(&format!("setup.launch = '{launch}'\nworkspaces.a.agent = 'agent'"));
        let script = r#"env | grep --color=always sk-live
            printf 'one %s\r%s\n' sk-live- "${STRIPE#sk-live-}"
            printf 'two sk-live-'; until [ -e ~/go ]; do sleep 0.02; done; echo "${STRIPE#sk-live-}"
            echo "three $STRIPE" | fold -w 14; echo the end; exit 1"#;
        crew.program("agent", script);
        crew.confirm();
        let logs = || crew.hiveform(&["logs", "a"]).stdout;
        wait_until("it has paused", || logs().contains("two"));
        assert!(!logs().contains("sk-live"));
        write(&crew.home.join("go"), "");

        wait_until("it has ended", || logs().contains("the end"));
        assert!(logs().contains("STRIPE=***\none ***\ntwo ***\nthree ***\n"), "{}", logs());
        crew.confirm();
        assert_kept_nowhere(&crew);
    }
}

#[test]
fn the_file_is_read_as_compose_reads_it_or_refused_before_the_night() {
    let crew = with_key("setup.run = 'echo \"$PORT/$NAME\" > ~/saw'\n[workspaces.a]");
    let file = crew.root.join("shop.env");
    write(&file, "PORT=${DB_PORT:-5432}\nNAME=My Shop # ours\n");
    crew.hiveform(&["validate"]).exits(0);
    crew.apply();
    assert_eq!(crew.noted("saw"), ["5432/My Shop"]);

    write(&file, &format!("URL=${{DB_HOST}}/shop\nSTRIPE={KEY}\n"));
    let cause = "shop.env, line 1: URL uses the variable DB_HOST";
    crew.hiveform(&["validate"]).exits(1).says(cause);
    crew.hiveform(&["doctor"]).exits(2).says(cause);
    crew.hiveform(&["reply", "a", "-m", KEY]).exits(0);
    assert_kept_nowhere(&crew);

    crew.manifest(
        "setup.env_file = '../shop.env'
         units = { scheduler = 'launchd', supervisor.unattended = ['create'] }",
    );
    let in_shell = |command| crew.run(crew.hiveform_command(&[command]).env("DB_HOST", "db"));
    in_shell("validate").exits(0);
    in_shell("doctor").says("the timer lacks your shell's variables").says(cause);

    fs::remove_file(&file).unwrap();
    crew.hiveform(&["validate"]).exits(1).says("`env_file`: cannot read");
}
