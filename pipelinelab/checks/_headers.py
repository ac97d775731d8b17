"""What a picture's file says about itself, read without decoding its pixels."""

import os
from typing import IO, NamedTuple

from PIL import ExifTags, Image, UnidentifiedImageError

from pipelinelab.tracing._limits import MAX_PIXELS

_JPEG_MODES = {1: "L", 3: "RGB", 4: "CMYK"}
_JPEG_FRAMES = (0xC0, 0xC1, 0xC2)
_TRAILERS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82", "GIF": b";"}


class Header(NamedTuple):
    size: tuple[int, int] = (0, 0)  # (H, W)
    mode: str = ""
    orientation: int = 1
    trouble: str = ""  # Why it cannot be used, such as "is empty".

    @property
    def is_turned(self) -> bool:
        return self.orientation in range(2, 9)

    @property
    def is_deep(self) -> bool:
        """Whether it has more than 8 bits a pixel."""
        return self.mode.startswith(("I", "F"))

    @property
    def is_huge(self) -> bool:
        return self.size[0] * self.size[1] > MAX_PIXELS


def read_header(path: str, decode: bool = False) -> Header:
    """A file that lacks its format's last bytes is decoded too: it may be truncated, or only have a trailer."""
    try:
        if not os.path.isfile(path):  # Opening a named pipe would wait for ever.
            return Header(trouble="is a link to nothing" if os.path.islink(path) else "is missing, or not a file")
        with open(path, "rb") as stream:
            start = stream.read(16)
            if not start:
                return Header(trouble="is empty")
            if start[4:8] == b"ftyp" and start[8:11] in (b"hei", b"hev", b"mif", b"msf") and "HEIF" not in Image.OPEN:
                return Header(trouble="is a HEIC photograph, which Pillow cannot read")
            header, kind = (start[:2] == b"\xff\xd8" and _plain_jpeg(stream)) or _by_pillow(stream)
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - 8))
            if (decode or not stream.read().endswith(_TRAILERS.get(kind, b""))) and not header.is_huge:
                with Image.open(stream) as image:
                    image.draft(None, (1, 1))  # A JPEG is still read to its end, at an eighth of the size.
                    image.load()
            return header
    except UnidentifiedImageError:
        return Header(trouble="is not a picture that Pillow can read")
    except Image.DecompressionBombError:
        return Header(trouble="has more pixels than Pillow will open")
    except PermissionError:
        return Header(trouble="may not be read")
    except Exception:  # Pillow's decoders raise errors of many kinds.
        return Header(trouble="is truncated or damaged")


def _plain_jpeg(stream: IO[bytes]) -> tuple[Header, str] | None:
    """Several times quicker than Pillow, which is left anything unusual."""
    stream.seek(2)
    orientation = 1
    while len(lead := stream.read(4)) == 4 and lead[0] == 0xFF and (length := lead[2] * 256 + lead[3] - 2) >= 0:
        if lead[1] in _JPEG_FRAMES:
            frame = stream.read(6)
            size = (frame[1] * 256 + frame[2], frame[3] * 256 + frame[4])
            usual = frame[0] == 8 and frame[5] in _JPEG_MODES and min(size) > 0
            return (Header(size, _JPEG_MODES[frame[5]], orientation), "JPEG") if usual else None
        if lead[1] != 0xE1:
            stream.seek(length, os.SEEK_CUR)
        elif (segment := stream.read(length)).startswith(b"Exif\0\0"):
            orientation = exif_orientation(segment)
    return None


def _by_pillow(stream: IO[bytes]) -> tuple[Header, str]:
    with Image.open(stream) as image:
        orientation = exif_orientation(image.info["exif"]) if "exif" in image.info else 1
        return Header((image.height, image.width), image.mode, orientation), image.format or ""


def exif_orientation(raw: bytes) -> int:
    exif = Image.Exif()
    try:
        exif.load(raw)
        return int(exif.get(ExifTags.Base.Orientation, 1))
    except Exception:  # Damaged EXIF does no harm to the picture.
        return 1
