// Draws a figure, on the live page and in the report.

function draw(plot, data, layout) {
  const config = {
    displaylogo: false,
    showSendToCloud: false,
    showTips: false, // they would cover the Stop button
    modeBarButtonsToRemove: ["select2d", "lasso2d", "autoScale2d", "resetCameraDefault3d"],
    toImageButtonOptions: { format: layout.scene ? "png" : "svg", filename: plot.parentElement.id },
  };
  // A plane keeps its true shape, so its frame takes that shape too, and the colour bar stays beside it.
  const { aspect, height = 400 } = layout.meta ?? {};
  const [beside, above, tallest] = [165, 92, 420];
  const size = { width: plot.parentElement.querySelector("h2").clientWidth, height };
  if (aspect) {
    size.height = above + Math.max(110, Math.min(tallest, (size.width - beside) * aspect));
    size.width = Math.min(size.width, beside + Math.max(300, (size.height - above) / aspect));
  }
  // Plotly keeps a turn of the camera by itself, but forgets the wheel's last step.
  const camera = plot._fullLayout?.scene?._scene?.getCamera();
  if (camera) layout.scene.camera = camera;
  return Plotly.react(plot, data, { ...layout, ...size }, config);
}
