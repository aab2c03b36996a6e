//! Read receipts: what one read returned, kept so that exactly that can be acknowledged later.

use std::iter::successors;
use std::path::PathBuf;

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use serde::{Deserialize, Serialize};

use super::mailbox::Delivery;
use crate::adapters::anti_hall::files::write_json;
use crate::adapters::anti_hall::{Reader, Step, Store, now_ms};
use crate::sys::files::{Durability, read_json};
use crate::sys::remove;

const DAY_MS: i64 = 86_400_000;
const KEPT_MS: i64 = 7 * DAY_MS;
const RANDOM_DIGITS: usize = 12;

/// The record of one read, with the steps that acknowledge it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    v: u32,
    pub receipt_id: String,
    pub id: WorkspaceId,
    pub reader: Option<String>,
    created_at: i64,
    pub ops: Vec<Step>,
    pub hashes: Vec<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acked_at: Option<i64>,
    #[serde(skip)]
    path: PathBuf,
}

impl Receipt {
    pub fn has_expired(&self) -> bool {
        now_ms().saturating_sub(self.created_at) > DAY_MS
    }

    pub fn mark_acknowledged(&mut self) -> Result<()> {
        self.acked_at.get_or_insert_with(now_ms);
        write_json(&self.path, self, Durability::Unsynced)
    }
}

/// Saves a receipt under `folder`, and removes the old receipts there.
pub fn issue_receipt(
    store: &Store,
    (folder, id): (&WorkspaceId, &WorkspaceId),
    reader: Option<&Reader>,
    delivery: &Delivery,
) -> Result<Receipt> {
    let folder = store.layout.receipts(folder);
    let now = now_ms();
    for name in folder.stems()? {
        if issued_at(&name).is_some_and(|at| now - at > KEPT_MS) {
            remove::file(&folder.named(&name))?;
        }
    }
    let random: String = (0..RANDOM_DIGITS).map(|_| fastrand::digit(16)).collect();
    let receipt_id = format!("r{}{random}", base36(now));
    let receipt = Receipt {
        v: 1,
        path: folder.named(&receipt_id),
        receipt_id,
        id: id.clone(),
        reader: reader.map(Reader::key),
        created_at: now,
        ops: delivery.steps.clone(),
        hashes: delivery.messages.iter().map(|message| message.hash.clone()).collect(),
        acked_at: None,
    };
    write_json(&receipt.path, &receipt, Durability::Unsynced).map(|()| receipt)
}

/// The receipt with this name, if there is one.
pub fn receipt(store: &Store, folder: &WorkspaceId, name: &str) -> Result<Option<Receipt>> {
    if !name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Ok(None);
    }
    let path = store.layout.receipts(folder).named(name);
    Ok(read_json(&path)?.map(|found| Receipt { path, ..found }))
}

fn base36(number: i64) -> String {
    let rests = successors(Some(number), |rest| Some(rest / 36).filter(|rest| *rest > 0));
    let digits: Vec<_> =
        rests.filter_map(|rest| char::from_digit((rest % 36) as u32, 36)).collect();
    digits.iter().rev().collect()
}

fn issued_at(name: &str) -> Option<i64> {
    i64::from_str_radix(name.get(1..name.len().checked_sub(RANDOM_DIGITS)?)?, 36).ok()
}
