//! Drift in Prometheus's text format, for node_exporter's textfile collector or a Pushgateway.

use reconcilers::plan::Existence;

use crate::engine::drift::{ItemKind, Report};

/// The labels after `project`, and the value.
type Sample = (String, i64);

pub fn prometheus(reports: &[Report]) -> String {
    let gauge = |name: &str, help: &str, samples: fn(&Report) -> Vec<Sample>| {
        let mut text = format!("# HELP hiveform_{name} {help}\n# TYPE hiveform_{name} gauge\n");
        for report in reports {
            let project = &report.project.key;
            for (labels, value) in samples(report) {
                text += &format!("hiveform_{name}{{project=\"{project}\"{labels}}} {value}\n");
            }
        }
        text
    };
    [
        gauge("drift_items", "Drift items, by kind.", |report| {
            let count = |kind| report.items.iter().filter(|item| item.kind == kind).count() as i64;
            ItemKind::ALL.map(|kind| (label("kind", kind), count(kind))).into()
        }),
        gauge("drift_item_since_timestamp_seconds", "When an item was first seen.", |report| {
            let samples = report.items.iter().map(|item| {
                let place = label("address", &item.address) + &label("code", &item.code);
                (place + &label("kind", item.kind), item.since.as_second())
            });
            samples.collect()
        }),
        gauge("workspaces", "Workspaces, by status.", |report| {
            let count = |status| report.workspaces.iter().filter(|it| it.status == status).count();
            let all =
                [Existence::Open, Existence::Archived, Existence::Missing, Existence::Unknown];
            all.map(|status| (label("status", status), count(status) as i64)).into()
        }),
        gauge("report_timestamp_seconds", "When the report was made.", |report| {
            vec![(String::new(), report.created_at.as_second())]
        }),
        gauge("last_sweep_timestamp_seconds", "When the timer last ran.", |report| {
            report.swept_at.iter().map(|at| (String::new(), at.as_second())).collect()
        }),
    ]
    .concat()
}

fn label(name: &str, value: impl ToString) -> String {
    let value = value.to_string().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!(",{name}=\"{value}\"")
}
