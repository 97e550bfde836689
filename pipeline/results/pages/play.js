// Plays from start to end, and stops there unless the viewer has moved on.
function playSpan(video, start, end) {
  const turn = (video.turn = {});
  const watch = () => {
    if (video.turn !== turn || video.currentTime < start - 0.5 || video.currentTime > end + 1) return;
    if (video.currentTime >= end) video.pause();
    else setTimeout(watch, 30);
  };
  video.currentTime = start;
  video.play().then(watch, () => {});
}
