//! Every command at three sizes. The rows run in order, each on what those above it have left.

use crate::matrix::{Column, Row, Stdin, print_header, print_rows, row};
use crate::rig::Rig;
use crate::swarm::{Size, Swarm};

/// Workspaces, how many of them are finished, and messages.
const SIZES: [(usize, usize, usize); 3] = [(5, 1, 1000), (30, 5, 50_000), (300, 50, 500_000)];

const PEOPLE: &[Row] = &[
    row("apply --confirm --exclude workspace.*").note("the first").once().says("Apply 1"),
    row("plan").says("finished"),
    row("plan --json"),
    row("plan --out plan.json"),
    row("plan --fetch"),
    row("apply").exits(2),
    row("drift").exits(2),
    row("drift --format html").exits(2),
    row("watch").until("Plan at"),
    row("explain feat/{id}"),
    row("graph"),
    row("doctor"),
    row("validate"),
    row("init").before("rm hiveform.toml"),
    row("adopt feat/{id}").before("echo 'version = 1' > hiveform.toml").says("Added"),
    row("retention status").before("echo '[retention]' >> hiveform.toml"),
    row("schema manifest"),
    row("completions bash"),
    row("man ../man"),
    row("start feat/{id}"),
    row("status").says("feat/"),
    row("status --json"),
    row("status --brief").says("working"),
    row("status").note("its first table on a terminal").draws("uncommitted", ""),
    row("ui").note("its first screen").draws("quit", "q"),
    row("report").says("feat/"),
    row("report --format markdown").says("feat/"),
    row("skill"),
    row("add new/{n} -p Build"),
    row("amend feat/{id} -p Build").says("Build"),
    row("restart feat/{id}").says("afresh"),
    row("drop feat/{id}").says("archived"),
    row("diff feat/{id}").says("the work of"),
    row("path feat/{id}"),
    row("exec --all -- true"),
    row("clean"),
];

const TIMERS: &[Row] = &[
    row("supervise"),
    row("drift --last").exits(2),
    row("run-unit backup true"),
    row("wake-watch").until("armed"),
];

const AGENTS: &[Row] = &[
    row("register-primary --session s --force"),
    row("send --to {id} --message {n}"),
    row("send --broadcast --message-stdin").stdin(Stdin::Text("Rebase on main, {n}.")),
    row("inbox count").in_child(),
    row("inbox read").in_child(),
    row("inbox peek-primary").in_child(),
    row("inbox messages --unread").in_child(),
    row("inbox messages"),
    row("inbox tick").in_child(),
    row("hook").stdin(Stdin::Event("PreToolUse")).in_child(),
    row("hook").stdin(Stdin::Event("SessionStart")).note("Primary").says("additionalContext"),
    row("hook")
        .stdin(Stdin::Event("SessionStart"))
        .note("child")
        .in_child()
        .says("additionalContext"),
    row("hook").stdin(Stdin::Event("UserPromptSubmit")).note("Primary").says("additionalContext"),
    row("hook").stdin(Stdin::Event("UserPromptSubmit")).note("child").in_child().says("unread"),
    row("hook").stdin(Stdin::Event("PostToolUse")).note("child").in_child(),
    row("hook").stdin(Stdin::Event("PostToolUseFailure")).note("child").in_child(),
    row("hook").stdin(Stdin::Event("StopFailure")).note("child").in_child(),
    row("hook").stdin(Stdin::Event("Stop")).note("Primary"),
    row("hook").stdin(Stdin::Event("Stop")).note("child").in_child().says("unread"),
    row("inbox read-primary").in_child(),
    row("inbox ack-primary --receipt {}").in_child().before(
        r#"hiveform -C ../../shop send --to {id} --message {n} >&2
           hiveform inbox read-primary | sed -n 's/.*"readReceiptId": *"\([^"]*\)".*/\1/p'"#,
    ),
    row("inbox ack").in_child().before("hiveform -C ../../shop send --to {id} --message {n}"),
    row("mesh read").in_child().before("hiveform -C ../../shop send --broadcast --message {n}"),
    row("mesh history"),
    row("roster"),
    row("workspaces"),
    row("diagnose"),
    row("healthcheck"),
    row("heartbeat --summary {n}").in_child(),
    row("gate --set tests_passed").in_child(),
    row("done").in_child(),
    row("nudge {id}"),
    row("wake-directive"),
    row("register {id} --session s{n}").in_child(),
    row("ensure {id}").in_child(),
    row("archive-request {id}"),
    row("archive-ignore {id}"),
    row("archive-unignore {id}").before("hiveform archive-ignore {id}"),
    row("archive {id}").before("hiveform unarchive {id}"),
    row("unarchive {id}").before("hiveform archive {id}"),
    row("merge").in_child().before("git commit -qm {n} --allow-empty"),
];

/// Prints the arguments that a saved plan's last line gives to `apply`.
macro_rules! saving {
    ($script:literal) => {
        concat!($script, " --out plan.json | sed -n 's/^To apply.*: hiveform apply //p'")
    };
}

/// Puts these rules in force, under `[gates]`.
macro_rules! with_gates {
    ($rules:literal) => {
        concat!(
            "cat >> hiveform.toml <<END\n[gates]\nrequired = ['done']\n",
            $rules,
            "\nEND\nhiveform apply --confirm --target policy\n"
        )
    };
}

/// The agent of `{id}` commits a change, and says that it is done.
macro_rules! finishing {
    () => {
        "(cd ../trees/{id}; echo {n} >> {id}.txt; git commit -qam More
          hiveform inbox read-primary --ack-after-print; hiveform done)\n"
    };
}

const ADD_WORKTREES: &str = r#"
    for branch in $(sed -n 's/.*\(feat[^"]*\).*/\1/p' hiveform.toml); do
        git worktree add -q -b plain/$branch ../plain/$branch
    done"#;
const REMOVE_WORKTREES: &str = "
    rm -r ../plain; git worktree prune
    git branch -D $(git branch --list --format='%(refname:short)' 'plain/*')";

const CHANGES: &[Row] = &[
    row("apply --confirm").note("checking those that are done").once().says(":check").before(
        "printf \"state = 'active'\\n[gates]\\nchecks.tests_passed = ['true']\" >> hiveform.toml",
    ),
    row("apply --confirm")
        .note("retitling all")
        .once()
        .says(":update")
        .before("printf \"state = 'active'\\ntitle = 'New'\" >> hiveform.toml"),
    row("apply --confirm")
        .note("archiving all")
        .once()
        .says(":archive")
        .before("echo \"state = 'archived'\" >> hiveform.toml"),
    row("history"),
    row("undo").exits(2),
    row("undo --confirm").note("restoring all").once().says(":restore"),
    row(ADD_WORKTREES).note("`git worktree add` alone, for as many again").script(),
    row(REMOVE_WORKTREES).note("git alone, removing those").script(),
    row("apply --confirm --target more/*")
        .note("creating as many again")
        .once()
        .says(":create")
        .before("sed -n 's/feat/more/p' hiveform.toml > ../more; cat ../more >> hiveform.toml"),
    row("apply {}")
        .note("archiving and deleting those")
        .once()
        .says(":delete")
        .before(saving!("hiveform undo"))
        .stdin(Stdin::Terminal),
    row("undo --confirm {}")
        .note("taking them out of the trash")
        .once()
        .says(":restore")
        .before("hiveform history --json --limit 1 | sed -n 's/^ *\"id\": \\([0-9]*\\),/\\1/p'"),
    row("apply --confirm --target retention")
        .note("pruning three quarters")
        .once()
        .says(":prune")
        .before(
            "printf '[retention]\\nmax_store_mb = 0\\nkeep_per_partition = 5' >> hiveform.toml",
        ),
    row("retention restore --month {}")
        .note("a month")
        .once()
        .says("done")
        .before("ls ~/.anti-hall/devswarm/archive/*/ | sed -n '2s/[.].*//p'"),
    row("reply feat/{id} -m {n}"),
    row("approve feat/{id}").before(concat!(with_gates!("manual = ['review']"), finishing!())),
    row("reject feat/{id} -m {n}").before(finishing!()),
    row("logs feat/{id}"),
    row("spawn s{n} --agent true"),
    row("recover s{n}").before("hiveform spawn s{n} --agent true; hiveform start s{n}"),
];

const TASKS: &[Row] = &[
    row("propose p{n} -p Build").in_child().before("cd ../../shop; hiveform drop 'p*' || true"),
    row("accept p{n}").says("Build").before(
        "hiveform drop 'p*' || true; cd ../trees/{id}; hiveform propose p{n} -p Build",
    ),
    row("apply --confirm --target feat/{id}")
        .note("a review that ends in `verdict pass`")
        .once()
        .says(":review")
        .before(concat!(
            with_gates!("land = 'squash'\nreviewer.agent = ['sh', '-c', 'hiveform verdict pass']"),
            finishing!()
        )),
    row("revert feat/{id}").once().says("reverted").before(concat!(
        with_gates!("land = 'squash'"),
        finishing!(),
        "hiveform apply --confirm --target feat/{id}"
    )),
    row("attach t{n}").once().draws("leaves", "\x02d").before(
        "cat >> hiveform.toml <<END\n[setup]\nlaunch = 'tmux'\n[workspaces.t{n}]\nagent = ['sleep', '10']\nEND
         hiveform apply --confirm --target policy --target t{n} --target agent.t{n}",
    ),
];

/// These need the app's queue.
const IN_APP: &[Row] = &[
    row("plan").note("DevSwarm stand-in"),
    row("inbox pull").note("DevSwarm stand-in").in_child(),
    row("reconcile").note("DevSwarm stand-in").once(),
    row("ingest").note("DevSwarm stand-in, its first round").until("ingest: reading"),
];

const ROWS: [&[Row]; 6] = [PEOPLE, TIMERS, AGENTS, CHANGES, TASKS, IN_APP];

pub fn all() {
    assert_eq!(without_a_row(), [""; 0], "these have no row");
    let columns = SIZES.map(|(workspaces, finished, messages)| {
        let swarm = Swarm::with_uuids(Size { workspaces, finished, messages, files: 20 });
        Column::new(format!("{workspaces} workspaces, {messages} messages"), swarm)
    });
    print_header("Command", &columns);
    let [with_git @ .., in_app] = ROWS;
    with_git.iter().for_each(|rows| print_rows(&columns, rows));
    let _apps = columns.each_ref().map(|column| column.swarm.move_into_app());
    print_rows(&columns, in_app);
}

/// The commands that the reference lists, which a test keeps in step with the CLI, and the events
/// for which the hook is installed.
fn without_a_row() -> Vec<String> {
    let rows = || ROWS.iter().copied().flatten();
    let lines = include_str!("../../docs/reference/commands.md").lines();
    let usages = lines.filter_map(|line| line.strip_prefix("`hiveform "));
    let commands = usages.filter_map(|usage| usage.split(['`', '[', '<']).next());
    let commands = commands.filter_map(|words| words.split(" -").next()).map(str::trim);
    // Only a reviewer that an apply has started can give a verdict, so that apply has the row.
    let commands = commands.filter(|command| !command.starts_with("verdict")).filter(|command| {
        !rows().any(|row| format!("{} ", row.line).starts_with(&format!("{command} ")))
    });
    let rig = Rig::new();
    rig.manifest("[hooks]\nagents = ['claude']");
    rig.apply();
    let settings = crate::rig::read(&rig.home.join(".claude/settings.json"));
    let settings: serde_json::Value = serde_json::from_str(&settings).unwrap();
    let events = settings["hooks"].as_object().unwrap().keys().map(String::as_str);
    let events = events.filter(|event| !rows().any(|row| row.event() == Some(event)));
    commands.map(String::from).chain(events.map(String::from)).collect()
}
