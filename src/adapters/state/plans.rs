//! The register of saved plans that hold destructive actions.

use anyhow::Result;
use jiff::Timestamp;

use super::{State, from_json, to_json};

/// When a destructive plan was saved, and whether it has been applied.
pub struct Registered {
    pub saved_at: Timestamp,
    pub used: bool,
}

impl State {
    pub fn register_plan(&self, digest: &str) -> Result<()> {
        let values = (digest, to_json(&Timestamp::now())?);
        self.write(|db| {
            Ok(db.execute("INSERT INTO plans (digest, saved) VALUES (?, ?)", values).map(drop)?)
        })
    }

    pub fn registered_plan(&self, digest: &str) -> Result<Option<Registered>> {
        self.read(|db| {
            let mut query = db.prepare("SELECT saved, used FROM plans WHERE digest = ?")?;
            let mut rows = query.query_and_then([digest], |row| {
                Ok(Registered { saved_at: from_json(row, 0)?, used: row.get(1)? })
            })?;
            rows.next().transpose()
        })
    }

    pub fn use_up_plan(&self, digest: &str) -> Result<()> {
        self.write(|db| {
            Ok(db.execute("UPDATE plans SET used = 1 WHERE digest = ?", [digest]).map(drop)?)
        })
    }
}
