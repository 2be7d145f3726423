from deploy.monitoring.files import rendered_files

for path, text in rendered_files().items():
    path.write_text(text, "utf-8")
    print(path)
