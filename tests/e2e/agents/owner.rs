//! What an owner does for any agent: its processes, its clocks, its words and its prompt.

use super::UNTIL_DONE;
use super::programs::{FINISH, crew, edit};
use crate::rig::{read, wait_until, write};

/// Leaves a process that has no parent, no session and no variable of the agent's.
const STRAY: &str = "(env -i $(command -v setsid) $(command -v sleep) 600 &)";
/// Notes a second agent in the worktree, and then stays.
const ALONE: &str = "exec 8> ~/lock; flock -n 8 || echo >> ~/two; echo $PPID >> ~/up; sleep 600";

#[test]
fn all_that_it_started_ends_with_it() {
    for launch in ["tmux", "headless"] {
        let crew = crew(launch, STRAY, "liveness.restarts = 0\n[workspaces.a]");
        crew.confirm();
        wait_until("it has exited", || crew.agent("a", "state") == "exited");
        crew.assert_nothing_runs();
    }
}

#[test]
fn one_behind_a_wrapper_is_not_doubled_by_recover() {
    let crew = crew("headless", ALONE, "workspaces.a.agent = ['timeout', '1h', 'agent']");
    crew.confirm();
    wait_until("it runs", || crew.noted("up").len() == 1);
    crew.hiveform(&["recover", "a"]).exits(0);
    wait_until("the next runs", || crew.noted("up").len() == 2);
    assert_eq!(crew.noted("two"), [""; 0]);
}

#[test]
fn one_whose_owner_was_killed_is_replaced_and_one_that_is_not_to_be_run_is_stopped() {
    let crew = crew("headless", ALONE, "[workspaces.a]");
    crew.confirm();
    wait_until("it runs", || crew.noted("up").len() == 1);
    crew.script(&crew.root, &format!("kill -9 {}", crew.noted("up")[0]));
    wait_until("the next runs", || {
        crew.confirm();
        crew.noted("up").len() == 2
    });
    assert_eq!(crew.noted("two"), [""; 0]);

    edit(&crew, "setup.launch = 'headless'", "");
    edit(&crew, "'agents', ", "");
    crew.confirm().says("agent.a:stop");
    crew.assert_nothing_runs();
}

#[test]
fn a_step_of_the_clock_is_neither_work_nor_an_exit() {
    let crew = crew("headless", ALONE, "liveness.silent = '1m'\nworkspaces.a.time_limit = '2h'");
    crew.confirm();
    for step in ["+8h", "-8h"] {
        let stepped = format!("faketime -m --exclude-monotonic -f {step} \"$@\"");
        crew.run(&mut crew.hiveform_within(&stepped, &["plan"])).exits(0).says("No changes");
    }
}

#[test]
fn in_its_terminal_git_opens_no_editor_and_tmux_works() {
    let script = format!(
        "git checkout -qb side; git commit -q --allow-empty -m Side; git checkout -q a
         git merge --no-ff side && git commit --amend || exit
         TMUX_TMPDIR=~ tmux new -d 'touch ~/inner' || exit
         {FINISH}"
    );
    let crew = crew("tmux", &script, "liveness.restarts = 0\n[workspaces.a]");
    crew.program("editor", "sleep 600");
    crew.git(&crew.repo, &["config", "core.editor", "editor"]);
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(0);
    crew.assert_nothing_runs();
}

#[test]
fn it_is_told_the_truth_and_its_mail_however_long_its_task() {
    let script = format!(
        "printf %s \"$1\" > ~/told-$STARTS; printf %s \"$HIVEFORM_INSTRUCTIONS\" > ~/instructions
         case $STARTS in
           2) hiveform send --to-primary --question --message 'How many bits?' ;;
           3) {FINISH} ;;
         esac"
    );
    let crew = crew("headless", &script, "workspaces.a.prompt_file = 'task.md'");
    write(&crew.repo.join("task.md"), &"Do all of it. ".repeat(9350));
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(2).says("How many bits?");
    crew.hiveform(&["reply", "a", "-m", "128"]).exits(0);
    crew.hiveform(UNTIL_DONE).exits(0);

    let told = |file: &str| read(&crew.home.join(file));
    assert!(told("instructions").contains("hiveform done"));
    assert!(told("told-2").contains("ended without `hiveform done`"));
    assert!(!told("told-2").contains("interrupted"));
    let answer = "You asked: How many bits?\nThe answer, from a person, the user who gave you this task:\n128";
    assert!(told("told-3").ends_with(answer));
    assert_eq!(read(&crew.home_file("prompt.txt")).matches("Do all of it.").count(), 9350);
    assert_eq!(crew.noted("starts").len(), 3);
}

#[test]
fn one_that_takes_too_much_memory_is_stopped_and_the_others_land() {
    let script = format!(
        "echo \"$1\" > ~/told-$HIVEFORM_NAME; [ $HIVEFORM_NAME = b ] || setsid tail /dev/zero; {FINISH}"
    );
    let crew = crew("headless", &script, "workspaces = { a.memory_limit = '100MiB', b = {} }");
    crew.confirm();

    crew.hiveform(UNTIL_DONE).exits(2).says("`memory_limit` of 100MiB twice in a row");

    assert_eq!(
        (crew.landed(), crew.swept_items()),
        (vec!["b".into()], vec!["agent.a:memory_limit".into()])
    );
    assert!(read(&crew.home.join("told-a")).contains("more than 100MiB of memory"));
    crew.assert_nothing_runs();
}

#[test]
fn the_next_in_fallback_takes_over_and_the_last_words_reach_the_person() {
    let notify =
        "units.supervisor.notify = ['sh', '-c', 'echo \"$HIVEFORM_SUMMARY\" >> ~/notified']";
    let tasks = "workspaces = { a = { prompt = 'Do a', fallback = ['absent', 'spare'] }, b = {} }";
    let more = format!("{notify}\nliveness.restarts = 0\n{tasks}");
    let crew = crew("headless", "echo begun > begun; echo 'I am stuck'; exit 1", &more);
    crew.program("spare", &format!("echo \"$1\" > ~/told; {FINISH}"));
    crew.confirm().says("absent, which is passed over");

    crew.hiveform(UNTIL_DONE).exits(2);

    assert_eq!(crew.git(&crew.repo, &["show", "origin/main:begun"]), "begun");
    let told = read(&crew.home.join("told"));
    assert!(["Do a", "You take over", "I am stuck"].iter().all(|it| told.contains(it)), "{told}");
    crew.hiveform(&["status"]).says("I am stuck");
    assert!(crew.noted("notified").concat().contains("I am stuck"));
}
