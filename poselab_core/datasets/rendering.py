"""Rendering a dataset shard by shard, so that a job can be resumed, or shared between machines."""

from pathlib import Path

from poselab_core.body.parts import own_parts, part_names
from poselab_core.datasets.batches import Facts
from poselab_core.datasets.manifest import FILE_NAME, Manifest, ShardEntry, read_manifest, write_manifest
from poselab_core.datasets.shards import shard_checksum, write_shard
from poselab_core.errors import FileError
from poselab_core.imaging.noise import sensor_noise
from poselab_core.imaging.pictures import join_records
from poselab_core.imaging.settings import RenderSettings
from poselab_core.imaging.shots import Engine, ShotPlanner
from poselab_core.imaging.visibility import visible_points
from poselab_core.poses.library import PoseLibrary
from poselab_core.skeleton.joints import POINT_NAMES
from poselab_core.storage import PARTIAL_SUFFIX, fingerprint, remove_files, sweep_partials, verify_archive
from poselab_core.workers import chunks

IMAGES_PER_SHARD = 256


class RenderJob:
    """One library rendered one way into one folder.

    There is no lock. Shards carry the job's digest in their names and appear atomically, so equal jobs write equal
    files and different jobs write different ones; the manifest says whose folder it is.
    """

    def __init__(self, library: PoseLibrary, settings: RenderSettings, engine: Engine, folder: Path) -> None:
        self.library, self.engine, self.folder = library, engine, folder
        self.noise = sensor_noise(settings.sensor if settings.noise == "sensor" else settings.noise)
        self.planner = ShotPlanner(library, settings, len(engine.body_names))
        self.shards = chunks(settings.images, IMAGES_PER_SHARD)
        recorded = settings.model_dump(mode="json")
        self.manifest = Manifest(
            job=fingerprint(library.fingerprint(), recorded, engine.name, engine.intrinsics, self.noise),
            engine=engine.name,
            settings=recorded,
            camera=engine.intrinsics._asdict(),
            parts=settings.parts,
            part_names=list(part_names(settings.parts)),
            joint_names=list(POINT_NAMES),
            body_names=engine.body_names,
            source_files=list(library.source_files),
        )

    def shard_path(self, shard: int) -> Path:
        return self.folder / f"shard-{self.manifest.job[:8]}-{shard:05}.npz"

    def claim(self, overwrite: bool) -> list[int]:
        """Make the folder this job's, and return the shards still to render."""
        if self.folder.is_file():
            raise FileError(self.folder, "is a file; a dataset needs a folder")
        found = None
        if (self.folder / FILE_NAME).exists():
            found = read_manifest(self.folder)
            if found.job != self.manifest.job:
                if not overwrite:
                    raise FileError(self.folder, "holds a dataset of other poses or settings; --overwrite replaces it")
                self._remove_shards(found.job)
                found = None
        elif not overwrite and any(not path.name.endswith(PARTIAL_SUFFIX) for path in self.folder.glob("*")):
            raise FileError(self.folder, "holds other files; --overwrite writes the dataset beside them")
        listed = {entry.file: entry.checksum for entry in found.shards} if found else {}
        missing = [shard for shard in range(len(self.shards)) if not self._is_sound(shard, listed)]
        if missing and (listed or not found):
            write_manifest(self.folder, self.manifest)
        return missing

    def _is_sound(self, shard: int, listed: dict[str, str]) -> bool:
        path = self.shard_path(shard)
        try:
            checksum = shard_checksum(path)
            verify_archive(path)
            if checksum == listed.get(path.name, checksum):
                return True
        except FileError:
            if not path.exists():
                return False
        path.unlink(missing_ok=True)
        return False

    def _remove_shards(self, job: str) -> None:
        remove_files(self.folder, f"shard-{job[:8]}-*.npz")

    def render_shard(self, shard: int) -> int:
        """Render and write one shard; returns its number of images."""
        shots = self.planner.plan(self.shards[shard])
        exposures = self.engine.expose(shots, self.noise)
        pictures, own = join_records(exposures.records), own_parts(self.manifest.parts)
        facts = Facts(
            joints=exposures.points,
            visible=visible_points(pictures, self.engine.intrinsics, exposures.points, own),
            rotations=exposures.rotations,
            world_to_camera=exposures.world_to_camera,
            body=shots.body,
            pose_type=self.library.pose_type[shots.pose],
            pose=shots.pose,
            mirrored=shots.mirrored,
            source_index=self.library.source_index[shots.pose],
            source_frame=self.library.source_frame[shots.pose],
        )
        try:
            write_shard(self.shard_path(shard), exposures.records, facts)
        except FileError:
            # An equal job that finished first sweeps away half-written shards, having written them itself.
            if not self.shard_path(shard).exists():
                raise
        return len(shots.pose)

    def finish(self) -> bool:
        """List the shards in the manifest if all are there, and say whether they are."""
        found = read_manifest(self.folder)
        if found.job != self.manifest.job:
            self._remove_shards(self.manifest.job)
            raise FileError(self.folder, "was taken over by another render while this one ran")
        paths = [self.shard_path(shard) for shard in range(len(self.shards))]
        if not all(path.exists() for path in paths):
            return False
        if not found.shards:
            entries = [
                ShardEntry(file=path.name, images=images.stop - images.start, checksum=shard_checksum(path))
                for path, images in zip(paths, self.shards, strict=True)
            ]
            write_manifest(self.folder, self.manifest.model_copy(update={"shards": entries}))
        sweep_partials(self.folder, f"shard-{self.manifest.job[:8]}-*.npz")
        return True
