//! A message row as JSON, with its columns as they are stored.

use std::io::Write;

use anyhow::Result;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement};

const COLUMNS: &str = "id,workspace_id,ts,hash,body,sender,recipient,mtype,urgency,is_heartbeat,\
                       needs_reply,orig_hash,instance_nonce,seq";

/// Prepared once for any number of rows.
pub struct Records<'a> {
    query: Statement<'a>,
    /// What comes before each column's value.
    keys: Vec<String>,
}

impl<'a> Records<'a> {
    pub fn new(db: &'a Connection) -> Result<Self> {
        let key = |(at, name)| format!("{}\"{name}\":", if at == 0 { "" } else { "," });
        Ok(Self {
            query: db.prepare(&format!("SELECT {COLUMNS} FROM messages WHERE id = ?"))?,
            keys: COLUMNS.split(',').enumerate().map(key).collect(),
        })
    }

    /// Writes `"id":1,"workspace_id":...`, for the caller to put in braces.
    pub fn write_fields(&mut self, row: i64, out: &mut Vec<u8>) -> Result<()> {
        let mut rows = self.query.query([row])?;
        let row = rows.next()?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        for (column, key) in self.keys.iter().enumerate() {
            out.extend(key.as_bytes());
            match row.get_ref(column)? {
                ValueRef::Null => out.write_all(b"null")?,
                ValueRef::Integer(number) => serde_json::to_writer(&mut *out, &number)?,
                ValueRef::Real(number) => serde_json::to_writer(&mut *out, &number)?,
                ValueRef::Text(text) | ValueRef::Blob(text) => {
                    serde_json::to_writer(&mut *out, &String::from_utf8_lossy(text))?;
                }
            }
        }
        Ok(())
    }
}
