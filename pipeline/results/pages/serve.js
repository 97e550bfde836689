document.addEventListener("click", (event) => {
  const button = event.target.closest(".moments button");
  if (button) playSpan(button.parentNode.querySelector("video"), +button.dataset.start, +button.dataset.end);
});
