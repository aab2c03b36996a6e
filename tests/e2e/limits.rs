//! Each limit: at it, just past it and far past it, with memory and CPU time capped.

use std::fs::{self, File};

use serde_json::json;

use crate::rig::{Rig, Run, bash_event, read, write};

const MIB: usize = 1 << 20;
const SMALL: u32 = 90;
/// The cap counts what is reserved, and a buffer of 64 MiB reserves 128.
const LARGE: u32 = 160;

/// Runs `script`, in which `"$@"` is hiveform.
fn capped(rig: &Rig, megabytes: u32, script: &str, line: &str) -> Run {
    let script = format!("ulimit -t 30; ulimit -d {megabytes}000; {script}");
    rig.run(&mut rig.hiveform_within(&script, &Vec::from_iter(line.split(' '))))
}

/// Pads `text` to each size, and gives it to the command on stdin.
#[track_caller]
fn holds(rig: &Rig, (limit, cap): (usize, u32), text: &str, line: &str, success: &str) {
    let file = rig.repo.join("input");
    let refusal = format!("over the limit of {}", limit / MIB);
    let run = || capped(rig, cap, r#""$@" <input"#, line);
    fs::write(&file, text.to_owned() + &" ".repeat(limit - text.len())).unwrap();
    run().says(success);
    for size in [limit + 1, 1 << 36] {
        File::options().write(true).open(&file).unwrap().set_len(size as u64).unwrap();
        run().says(&refusal);
    }
    capped(rig, cap, r#"yes | "$@""#, line).says(&refusal);
    fs::remove_file(file).unwrap();
}

#[test]
fn a_manifest_may_hold_4_mib() {
    let workspace = |n| format!("[workspaces.w{n}]\nprompt = '{}'\n", "word ".repeat(160));
    let text = "version = 1\n".to_owned() + &(0..5000).map(workspace).collect::<String>();
    holds(&Rig::new(), (4 * MIB, SMALL), &text, "plan --manifest /dev/stdin", "5001 to create");
}

#[test]
fn no_part_of_a_manifest_multiplies_its_cost() {
    let rig = Rig::new();
    let each = |line: &dyn Fn(u32) -> String| (0..5000).map(line).collect::<String>();
    let shared_prompt = format!("defaults.prompt = '{}'\n", "x".repeat(100_000));
    for (text, said) in [
        (shared_prompt + &each(&|n| format!("workspaces.w{n} = {{}}\n")), "is valid"),
        (each(&|n| format!("workspaces.w{n}.after = ['x{n}']\n")), "has 20 errors"),
        (each(&|n| format!("a{n}{} = 1\n", ".a".repeat(70))), "over the limit of 150000 tables"),
        (format!("[workspaces.'{}a']", "a/".repeat(MIB)), "is valid"),
        (format!("gates.land = ['{}']", "{".repeat(MIB)), "is valid"),
        (format!("workspaces.a.prompt = '''{}'''", "a\n".repeat(MIB)), "limit of 128 KiB"),
    ] {
        rig.manifest(&text);
        capped(&rig, SMALL, r#""$@""#, "validate").says(said);
    }
}

#[test]
fn a_saved_plan_may_hold_64_mib() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.save_plan(&["plan"]);
    let plan = read(&rig.repo.join("plan.json"));
    holds(&rig, (64 * MIB, LARGE), &plan, "apply /dev/stdin", "+ workspace.a");
}

#[test]
fn a_message_may_hold_1_mib_and_a_read_takes_a_few_at_a_time() {
    let (rig, mesh, id) = Rig::with_store("");
    let send = format!("send --to {id} --message-stdin");
    holds(&rig, (MIB, SMALL), "hello", &send, r#""bytes":1048576"#);

    mesh.fill(&id, 29, 1, MIB as u32);
    let in_api = r#"cd ../shop.worktrees/api; "$@""#;
    let read =
        || capped(&rig, SMALL, in_api, "inbox read-primary --ack-after-print").exits(0).json();
    let counts: Vec<_> = (0..9).map(|_| read()["count"].as_u64().unwrap()).collect();
    assert_eq!(counts, [4, 4, 4, 4, 4, 4, 4, 2, 0]);
}

#[test]
fn a_hook_event_may_hold_16_mib() {
    let (rig, ..) = Rig::with_store("");
    let mut event = bash_event(&rig.repo, "hiveform apply --confirm");
    (event["tool_input"]["more"], event["session_crons"]) = (json!("@"), json!("@"));
    let event = event.to_string().replace(r#""@""#, &format!("[{}0]", "0,".repeat(3 * MIB)));
    holds(&rig, (16 * MIB, SMALL), &event, "hook", "deny");
}

#[test]
fn an_answer_of_hivecontrol_may_hold_64_mib() {
    let rig = Rig::new();
    let _app = rig.install_app("2.5.3");
    rig.manifest("[workspaces.a]");
    let refusal = "over the limit of 64";
    for (size, list, is_refused) in
        [(64 * MIB, "cat ~/list", false), (64 * MIB + 1, "cat ~/list", true), (2, "yes", true)]
    {
        write(&rig.home.join("list"), &("[]".to_owned() + &" ".repeat(size - 2)));
        rig.program("hivecontrol", &format!("case $2 in list) {list};; *) echo 2.5.3; esac"));
        // On a busy machine the question can time out, which says nothing about the limit.
        let mut plans = (0..5).map(|_| capped(&rig, LARGE, r#""$@""#, "plan").exits(0));
        let plan = plans.find(|plan| !plan.stdout.contains("timed out")).expect("no answer came");
        assert_eq!(
            (plan.stdout.contains(refusal), plan.stdout.contains("unknown")),
            (is_refused, is_refused),
            "{plan}"
        );
    }
}
