"""Writes (video, text, span) rows in the layouts of annotation tools."""

import csv
import io
import json
from xml.sax.saxutils import escape


def table(rows, delimiter=","):
    csv.writer(out := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerows(rows)
    return out.getvalue()


def clock(seconds):
    return f"{seconds // 3600:02.0f}:{seconds % 3600 // 60:02.0f}:{seconds % 60:06.3f}"


def rolling_captions(rows):
    text, above = "WEBVTT\nKind: captions\n\n", " "
    for _, line, (start, end) in rows:
        text += f"{clock(start)} --> {clock(end)} align:start\n{above}\n<{clock(start)}><c>{line}</c>\n\n"
        text += f"{clock(end)} --> {clock(end + 0.01)} align:start\n{line}\n \n\n"
        above = line
    return text


def eaf(rows, header="", more_tiers=""):
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="ts{n}_{side}" TIME_VALUE="{1000 * time:.0f}"/>'
        for n, (_, _, span) in enumerate(rows)
        for side, time in enumerate(span)
    )
    annotations = "".join(
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="ts{n}_0" '
        f'TIME_SLOT_REF2="ts{n}_1"><ANNOTATION_VALUE>{escape(text)}</ANNOTATION_VALUE>'
        "</ALIGNABLE_ANNOTATION></ANNOTATION>\n"
        for n, (_, text, _) in enumerate(rows)
    )
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<ANNOTATION_DOCUMENT><HEADER>{header}</HEADER>'
        f'<TIME_ORDER>{slots}</TIME_ORDER><TIER TIER_ID="default"/>'
        f'<TIER TIER_ID="Actions">{annotations}</TIER>{more_tiers}</ANNOTATION_DOCUMENT>'
    )


def elan_table(rows):
    header = [
        "Begin Time - hh:mm:ss.ms",
        "Begin Time - ss.msec",
        "End Time - hh:mm:ss.ms",
        "End Time - ss.msec",
    ]
    lines = [(clock(a), a, clock(b), b, b - a, text, f"{video}.eaf") for video, text, (a, b) in rows]
    return table([[*header, "Duration - ss.msec", "Actions", "File"], *lines], "\t")


def via_table(rows):
    head = "# Exported using VGG Image Annotator\n"
    head += '# ATTRIBUTE = {"1":{"aname":"TEMPORAL-SEGMENTS","type":1},"2":{"aname":"Step","type":1}}\n'
    head += "# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,spatial_coordinates,metadata\n"
    return head + table(
        (f"1_{n}", json.dumps([video]), 0, json.dumps(span), "[]", json.dumps({"1": "_DEFAULT", "2": text}))
        for n, (video, text, span) in enumerate(rows)
    )


def via_project(rows):
    """Each text is an option of a drop-down list."""
    options = {str(n): text for n, (_, text, _) in enumerate(rows)}
    entries = {
        f"{n}_x": {"vid": str(n), "z": span, "xy": [], "av": {"1": str(n)}}
        for n, (*_, span) in enumerate(rows)
    }
    return json.dumps(
        {
            "project": {},
            "attribute": {"1": {"aname": "Step", "type": 4, "options": options}},
            "file": {str(n + 10): {"fname": row[0]} for n, row in enumerate(rows)},
            "view": {str(n): {"fid_list": [n + 10]} for n in range(len(rows))},
            "metadata": entries,
        }
    )


def label_studio(rows):
    """Each region of the sound track has a label, and a text that was typed for it."""
    tasks = []
    for n, (video, text, (start, end)) in enumerate(rows):
        span = {"start": start, "end": end}
        result = [
            {"id": "r", "from_name": "kind", "type": "labels", "value": {**span, "labels": ["Action"]}},
            {"id": "r", "from_name": "what", "type": "textarea", "value": {**span, "text": [text]}},
        ]
        data = {"video_url": f"/data/upload/3/0a1b2c3d-{video}"}
        tasks.append({"id": n, "data": data, "annotations": [{"result": result, "was_cancelled": False}]})
    return json.dumps(tasks)


def ego4d(rows):
    """Each clip starts 100 s into its video."""
    videos = []
    for video, text, (start, end) in rows:
        query = {"clip_start_sec": start, "clip_end_sec": end, "query": text}
        query |= {"video_start_sec": start + 100, "video_end_sec": end + 100}
        clip = {"clip_uid": video, "annotations": [{"language_queries": [query]}]}
        videos.append({"video_uid": f"whole-{video}", "clips": [clip]})
    return json.dumps({"version": "1", "videos": videos})
