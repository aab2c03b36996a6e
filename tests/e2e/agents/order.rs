//! Which tasks go first, and what waits for what.

use super::UNTIL_DONE;
use super::programs::{FINISH, crew, edit};
use crate::rig::{wait_until, write};

#[test]
fn no_more_than_max_agents_work_at_once_and_the_longest_chain_goes_first() {
    let script = format!(
        "mkdir -p ~/busy; touch ~/busy/$HIVEFORM_NAME; ls ~/busy | wc -l >> ~/counts; sleep 0.3
        rm ~/busy/$HIVEFORM_NAME; {FINISH}"
    );
    let tasks = "a = {}, b = {}, c = {}, d = {}, x = {}, y.after = ['x'], z.after = ['y']";
    let crew =
        crew("headless", &script, &format!("project.max_agents = 2\nworkspaces = {{ {tasks} }}"));
    crew.confirm().says("for a place under `max_agents = 2`");
    wait_until("two have started", || crew.noted("starts").len() == 2);
    let mut first = crew.noted("starts");
    first.sort();
    assert_eq!(first, ["a", "x"]);

    crew.hiveform(UNTIL_DONE).exits(0);

    assert_eq!(crew.landed().len(), 7);
    assert!(crew.noted("counts").iter().all(|it| ["1", "2"].contains(&it.trim())));
}

#[test]
fn an_agent_that_asks_or_waits_for_a_review_takes_no_place() {
    let ask = "hiveform send --to-primary --question --message 'Which?'";
    // Its turn lasts until the last task has had the one place.
    let wait = "until [ -e ~/c ] || [ ! -d ~ ]; do sleep 0.05; done";
    let script = format!(
        "[ $HIVEFORM_NAME != a ] || {{ {ask}; {wait}; exit; }}; : > ~/$HIVEFORM_NAME; {FINISH}; sleep 600"
    );
    let tasks = "workspaces = { a = {}, b.manual = ['review'], c = {} }";
    let crew = crew("headless", &script, &format!("project.max_agents = 1\n{tasks}"));
    crew.confirm();

    crew.hiveform(UNTIL_DONE).exits(2).says("Which?").says("hiveform approve b");

    assert_eq!(crew.landed(), ["c"]);
}

#[test]
fn a_chain_lands_while_another_workspace_is_still_being_set_up() {
    let wait = "until [ -e ~/go ] || [ ! -d ~ ]; do sleep 0.05; done";
    let setup = format!("setup.run = '[ $HIVEFORM_BRANCH != slow ] || {{ {wait}; }}'");
    let tasks = "workspaces = { slow = {}, a = {}, b.after = ['a'] }";
    let crew = crew("headless", FINISH, &format!("{setup}\n{tasks}"));
    crew.hiveform(&["apply", "--confirm", "--target", "policy"]).exits(0);
    let night = crew.spawn(&mut crew.hiveform_command(UNTIL_DONE));

    wait_until("the chain has landed", || crew.landed() == ["a", "b"]);

    write(&crew.home.join("go"), "");
    night.wait().exits(0);
    assert_eq!(crew.landed(), ["a", "b", "slow"]);
}

#[test]
fn a_stack_is_written_overnight_and_its_agents_follow_a_rejection() {
    let script = r#"
        advice=$(echo "$1" | grep -o 'Run `git [^`]*' | tail -n 1 | cut -d'`' -f2)
        if [ -n "$advice" ]; then eval "$advice"; else echo $STARTS > $HIVEFORM_NAME; fi
        git add -A; git commit -qm Work; hiveform done"#;
    let tasks = "workspaces = { a = {}, b.on = 'a', c.on = 'b', d.on = 'c', e.on = 'd' }";
    let crew = crew("headless", script, tasks);
    edit(&crew, "land = 'squash'", "land = 'squash', manual = ['review']");
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(2).says("hiveform approve e");

    crew.hiveform(&["approve", "e", "c", "d", "a"]).exits(0);
    crew.hiveform(&["reject", "b", "-m", "Once more"]).exits(0);
    crew.hiveform(UNTIL_DONE).exits(2).says("hiveform approve b");
    crew.hiveform(&["approve", "b"]).exits(0);
    crew.hiveform(UNTIL_DONE).exits(0);

    assert_eq!(crew.landed(), ["a", "b", "c", "d", "e"]);
    assert_eq!(crew.noted("starts"), ["a", "b", "c", "d", "e", "b", "c", "d", "e"]);
}

#[test]
fn a_task_that_is_amended_during_its_setup_starts_with_its_new_prompt() {
    let wait = "echo >> ~/setups; until [ -e ~/go ] || [ ! -d ~ ]; do sleep 0.05; done";
    let script = format!("echo \"$1\" >> ~/told; {FINISH}");
    let crew =
        crew("headless", &script, &format!("setup.run = '{wait}'\nworkspaces.a.prompt = 'Old'"));
    crew.hiveform(&["apply", "--confirm", "--target", "policy"]).exits(0);
    let night = crew.spawn(&mut crew.hiveform_command(UNTIL_DONE));
    wait_until("the setup runs", || !crew.noted("setups").is_empty());

    crew.hiveform(&["amend", "a", "-p", "New"]).exits(0);
    crew.confirm();
    write(&crew.home.join("go"), "");

    night.wait().exits(0);
    assert_eq!(crew.noted("told")[0], "New");
}

#[test]
fn a_question_about_work_that_was_sent_back_reaches_the_person() {
    let ask = "hiveform send --to-primary --question --message 'May I?'";
    let script = format!("[ $STARTS = 1 ] || {{ {ask}; exit; }}; {FINISH}");
    let crew = crew("headless", &script, "workspaces.a.scope = ['src/']");
    crew.confirm();

    crew.hiveform(UNTIL_DONE).exits(2).says("May I?").says("hiveform reply a");

    assert_eq!(crew.noted("starts").len(), 2);
}
