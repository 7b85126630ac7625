export async function cameraBoxView(show) {
  show();
}
