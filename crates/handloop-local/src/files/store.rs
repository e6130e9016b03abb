//! Keeps a converted model so that it is either whole or absent. It is a GGUF file with a
//! checksum after its end.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    path::Path,
};

use candle_core::quantized::gguf_file;

use super::convert::Converted;
use crate::error::Result;

/// Checks the file, or makes it if it is not there.
pub(super) fn ensure(path: &Path, make: impl FnOnce() -> Result<Converted>) -> Result<()> {
    if !path.exists() {
        let unwritable = |why: io::Error| format!("cannot write {}: {why}", path.display());
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(unwritable)?;
        // A second process waits here, and then finds the file.
        let lock = File::create(path.with_extension("lock")).map_err(unwritable)?;
        lock.lock().map_err(unwritable)?;
        if !path.exists() {
            let partial = path.with_extension("partial");
            let written = write(&make()?, &partial).and_then(|()| fs::rename(&partial, path));
            if let Err(why) = written {
                let _ = fs::remove_file(&partial);
                return Err(unwritable(why).into());
            }
            return Ok(());
        }
    }
    if !is_whole(path).map_err(|why| format!("cannot read {}: {why}", path.display()))? {
        fs::remove_file(path)
            .map_err(|why| format!("{} is damaged; delete it ({why})", path.display()))?;
        return Err(format!(
            "{} was damaged and has been removed; try again to make it anew",
            path.display()
        )
        .into());
    }
    Ok(())
}

fn write(model: &Converted, path: &Path) -> io::Result<()> {
    let metadata: Vec<_> =
        model.metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let tensors: Vec<_> =
        model.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let mut file = BufWriter::new(File::create(path)?);
    let first_line = |why: candle_core::Error| {
        io::Error::other(why.to_string().lines().next().unwrap_or_default())
    };
    gguf_file::write(&mut file, &metadata, &tensors).map_err(first_line)?;
    let mut file = file.into_inner()?;
    let written = File::open(path)?.take(file.metadata()?.len());
    file.write_all(&checksum(written)?)?;
    file.sync_all()
}

fn is_whole(path: &Path) -> io::Result<bool> {
    let (mut file, mut stored) = (File::open(path)?, Vec::new());
    let found = checksum((&file).take(file.metadata()?.len().saturating_sub(4)))?;
    file.read_to_end(&mut stored)?;
    Ok(stored == found)
}

fn checksum(reader: impl Read) -> io::Result<[u8; 4]> {
    let mut hasher = crc32fast::Hasher::new();
    each_block(reader, |block| hasher.update(block))?;
    Ok(hasher.finalize().to_le_bytes())
}

pub(super) fn each_block(reader: impl Read, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(256 << 10, reader);
    while !reader.fill_buf()?.is_empty() {
        take(reader.buffer());
        reader.consume(reader.buffer().len());
    }
    Ok(())
}
