# Runs once in the unpacked image, after base's.
cd /home/user
gimp --no-interface --batch '(gimp-quit 0)'
for cache in /usr/lib/*/vlc/vlc-cache-gen; do "$cache" "${cache%/*}/plugins"; done

# VS Code is pinned for x86-64 only.
[ -d /usr/lib/conda ] || exit 0
cd /usr/lib/conda
rm -r include share/doc share/man lib/libitm.* lib/libquadmath.*
ln -s /usr/lib/conda/bin/node /usr/lib/conda/bin/npm /usr/lib/conda/bin/npx /usr/bin
ln -s ../local/bin/code /usr/bin/code
# Tasks stop it with `pkill code`, and `pkill chrome` must leave its windows alone.
ln bin/node bin/code
ln /usr/lib/chromium/chromium /usr/lib/chromium/code
cd share/code-server/lib/vscode
rm -r node_modules/@github extensions/microsoft-authentication
sed -i -E 's/("name(Short|Long)": )"code-server"/\1"Visual Studio Code"/' product.json
# desktop.js is in files/.
sed -i 's|</head>|<script src="{{WORKBENCH_WEB_BASE_URL}}/out/desktop.js"></script>&|' out/vs/code/browser/workbench/workbench.html
# A changed setting is saved up to 1 s later. The screen settles sooner, and a grader may then look.
sed -i -E 's/(SETTING_UPDATE_(FAST|SLOW)_DEBOUNCE=)[0-9e]+/\120/g' out/vs/code/browser/workbench/workbench.js
