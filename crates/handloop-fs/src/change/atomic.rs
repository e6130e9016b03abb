//! Replaces a file so that, whatever happens, it is either all old or all new.

use std::{
    io::{self, Write},
    path::Path,
};

use cap_std::fs::{File, Metadata, OpenOptions};
use handloop::CallContext;

use crate::root::{Root, or_dot};

/// Returns whether the old file has other names, which keep its content.
pub(crate) fn replace(
    root: &Root,
    place: &Path,
    bytes: &[u8],
    context: &CallContext,
) -> io::Result<bool> {
    let (Some(parent), Some(name)) = (place.parent(), place.file_name()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    root.dir.create_dir_all(parent)?;
    let folder = root.dir.open_dir(or_dot(parent))?;
    let old = folder.symlink_metadata(name).ok().filter(Metadata::is_file);
    let temporary = format!(".handloop-{:016x}.tmp", fastrand::u64(..));
    let mut file = folder.open_with(&temporary, OpenOptions::new().write(true).create_new(true))?;
    let mut finish = || {
        // Before the content, which a stricter mode is there to protect.
        let has_other_names = old.as_ref().map_or(Ok(false), |old| inherit(&file, old))?;
        if old.is_some() {
            copy_attributes(root.open_file(place)?.0, &file)?;
        }
        file.write_all(bytes)?;
        file.sync_all()?;
        if context.is_cancelled() {
            return Err(io::Error::other("the call was cancelled"));
        }
        folder.rename(&temporary, &folder, name).map(|()| has_other_names)
    };
    let finished = finish();
    if finished.is_err() {
        let _ = folder.remove_file(&temporary);
    }
    finished
}

#[cfg(unix)]
fn inherit(file: &File, old: &Metadata) -> io::Result<bool> {
    use cap_std::fs::MetadataExt;
    // Only a privileged process may give a file away, and only such a one has need to.
    let _ = std::os::unix::fs::fchown(file, Some(old.uid()), Some(old.gid()));
    file.set_permissions(old.permissions()).map(|()| old.nlink() > 1)
}

#[cfg(not(unix))]
fn inherit(file: &File, old: &Metadata) -> io::Result<bool> {
    file.set_permissions(old.permissions()).map(|()| false)
}

/// Extended attributes hold access lists and labels. One that only the system may set is its to set again.
#[cfg(unix)]
fn copy_attributes(old: File, new: &File) -> io::Result<()> {
    use xattr::FileExt;
    let (old, new) = (old.into_std(), new.try_clone()?.into_std());
    for name in old.list_xattr().into_iter().flatten() {
        if let Ok(Some(value)) = old.get_xattr(&name) {
            let _ = new.set_xattr(&name, &value);
        }
    }
    Ok(())
}

#[cfg(not(unix))]
fn copy_attributes(_: File, _: &File) -> io::Result<()> {
    Ok(())
}
