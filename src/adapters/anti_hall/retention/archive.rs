//! The archive: for each month, a file of gzip members that hold one JSON line for each message.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::bufread::GzDecoder;
use reconcilers::facts::ArchivedMonths;
use reconcilers::names::Month;

use crate::adapters::anti_hall::{Store, now_ms, retention};
use crate::sys::files::{create_private_folder, if_found, list, private_file, reading};
use crate::sys::remove;

const ENDING: &str = ".ndjson.gz";
const GZIP_START: [u8; 3] = [0x1f, 0x8b, 0x08];

pub fn archived_months(store: &Store) -> Result<ArchivedMonths> {
    let mut months = ArchivedMonths::new();
    for path in list(&store.layout.archive())? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(month) = name.strip_suffix(ENDING).and_then(|month| month.parse().ok()) {
            months.insert(month, path.metadata().with_context(reading(&path))?.len());
        }
    }
    Ok(months)
}

/// Deletes these months, provided that they still have these sizes.
pub fn evict(store: &Store, months: &ArchivedMonths) -> Result<()> {
    let _lock = retention::lock_retention(store)?;
    let now = archived_months(store)?;
    for (month, bytes) in months {
        ensure!(now.get(month).is_none_or(|now| now == bytes), "{month} has just changed");
        remove::file(&month_file(store, month))?;
    }
    Ok(())
}

pub fn month_file(store: &Store, month: &Month) -> PathBuf {
    store.layout.archive().join(format!("{month}{ENDING}"))
}

/// The members of a file that are whole, as their checksums prove.
pub struct Members {
    path: PathBuf,
    whole: Vec<Range<u64>>,
    pub damaged: bool,
}

impl Members {
    /// A missing file has none.
    pub fn of(path: &Path) -> Result<Self> {
        let mut members = Self { path: path.to_owned(), whole: Vec::new(), damaged: false };
        if let Some(file) = if_found(File::open(path)).with_context(reading(path))? {
            members.find(BufReader::new(file)).with_context(reading(path))?;
        }
        Ok(members)
    }

    fn find(&mut self, mut file: BufReader<File>) -> io::Result<()> {
        while !file.fill_buf()?.is_empty() {
            let start = file.stream_position()?;
            match io::copy(&mut GzDecoder::new(&mut file), &mut io::sink()) {
                Ok(_) => self.whole.push(start..file.stream_position()?),
                Err(error) if error.raw_os_error().is_some() => return Err(error),
                Err(_) => {
                    // The decoder of a truncated member reads on into whatever was appended after
                    // it.
                    self.damaged = true;
                    file.seek(SeekFrom::Start(start + 1))?;
                    skip_to_next_member(&mut file)?;
                }
            }
        }
        Ok(())
    }

    pub fn each_line(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        for member in &self.whole {
            let bytes = self.bytes_of(member).with_context(reading(&self.path))?;
            for line in BufReader::new(GzDecoder::new(BufReader::new(bytes))).split(b'\n') {
                visit(&line.with_context(reading(&self.path))?)?;
            }
        }
        Ok(())
    }

    fn bytes_of(&self, member: &Range<u64>) -> io::Result<impl Read> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(member.start))?;
        Ok(file.take(member.end - member.start))
    }

    /// Rewrites the file without its truncated members, at which other readers would stop. The
    /// original is kept beside it.
    fn mend(&self, folder: &Path) -> io::Result<()> {
        let mut mended = tempfile::Builder::new().suffix(".tmp").tempfile_in(folder)?;
        for member in &self.whole {
            io::copy(&mut self.bytes_of(member)?, &mut mended)?;
        }
        mended.as_file().sync_all()?;
        fs::hard_link(&self.path, self.path.with_added_extension(format!("torn-{}", now_ms())))?;
        mended.persist(&self.path)?;
        Ok(())
    }
}

fn skip_to_next_member(file: &mut BufReader<File>) -> io::Result<()> {
    let mut window = [0; 3];
    for byte in file.by_ref().bytes() {
        window = [window[1], window[2], byte?];
        if window == GZIP_START {
            return file.seek_relative(-3);
        }
    }
    Ok(())
}

/// A month's file, whole and open for more members.
pub struct Appender(File, PathBuf);

impl Appender {
    pub fn open(path: PathBuf) -> Result<Self> {
        let folder = path.parent().context("a file has a folder")?;
        create_private_folder(folder)?;
        let members = Members::of(&path)?;
        let open = || -> io::Result<File> {
            if members.damaged {
                members.mend(folder)?;
            }
            let file = private_file().append(true).open(&path)?;
            // The folders may be new too.
            folder.ancestors().take(3).try_for_each(|folder| File::open(folder)?.sync_all())?;
            Ok(file)
        };
        Ok(Self(open().with_context(|| format!("cannot write {}", path.display()))?, path))
    }

    /// The member is on disk when this returns. One that does not fit is taken off again.
    pub fn append(&mut self, member: &[u8]) -> Result<()> {
        let Self(file, path) = self;
        let length = file.metadata().with_context(reading(path))?.len();
        let appended = file.write_all(member).and_then(|()| file.sync_all());
        if appended.is_err() {
            let _ = file.set_len(length);
        }
        appended.with_context(|| format!("cannot write {}", path.display()))
    }
}
